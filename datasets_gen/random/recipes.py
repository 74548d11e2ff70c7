"""For each kind of data, a recipe that chooses a law and its settings."""

import math
from collections.abc import Callable

from mibench.datasets_gen.laws.signals import SignalName
from mibench.datasets_gen.random.dice import Dice
from mibench.datasets_gen.random.drafts import Draft, clusters, mixture, pairs, regression


def high_mi(dice: Dice) -> Draft:
    bits = dice.whole(15, 100)
    dim = min(math.ceil(bits / dice.number(0.8, 4)), 50)
    match dice.pick("gaussian", "gaussian", "correlated_student", "smoothed_uniform", "log_gamma"):
        case "gaussian":
            return pairs("gaussian", bits, dim, split=dice.pick("even", "random"))
        case "correlated_student":
            return pairs("correlated_student", bits, dim, dof=dice.whole(3, 10))
        case law:
            return pairs(law, bits, dim)


def nearly_deterministic(dice: Dice) -> Draft:
    bits, dim = dice.number(6, 12), dice.pick(1, 1, 2, 3)
    if dice.chance(0.4):
        return pairs(dice.pick("gaussian", "gaussian", "smoothed_uniform"), bits * dim, dim)
    signal: SignalName = dice.pick("linear", "square", "sine", "product")
    inputs = {"linear": dice.whole(2, 8), "square": dice.whole(1, 2), "sine": 1, "product": 2}
    return regression(min(bits, 10), signal, inputs[signal])


def hidden_latents(dice: Dice) -> Draft:
    dim = dice.whole(2, 10)
    match dice.pick("gaussian", "gaussian", "gaussian", "classes", "curved", "pictures"):
        case "gaussian":
            draft = pairs("gaussian", dim * dice.number(0.3, 1.5), dim, split="random")
        case "classes":
            draft = clusters(dice.whole(2, 12), dim, dice.number(2.5, 6), dice.pick(0, 1))
        case "curved":
            draft = regression(dice.number(0.7, 3), dice.pick("square", "max"), 2)
        case _:
            draft = pairs("gaussian", dice.number(1, 6), 2)
            draft.pad, draft.maps = (0, 0), ["blob"]
            draft.parameters += 40
            return draft
    nuisance = dice.pick(0, dice.whole(2, 10))
    y_is_lifted = draft.columns[1] > 1
    draft.pad = nuisance, nuisance * y_is_lifted
    draft.lift = dice.whole(50, 500), dice.whole(50, 500) * y_is_lifted
    return draft


def few_relevant_columns(dice: Dice) -> Draft:
    signal: SignalName = dice.pick("linear", "square", "max", "sine")
    inputs = {"linear": dice.whole(2, 6), "square": dice.whole(1, 3), "max": 3, "sine": 1}[signal]
    y_pad = 0
    match dice.pick("mean", "mean", "label", "pairs"):
        case "mean":
            draft = regression(dice.number(0.6, 3), signal, inputs)
        case "label":
            draft = regression(dice.number(0.3, 0.9), signal, inputs, "label")
        case _:
            dim, y_pad = dice.whole(1, 5), dice.whole(20, 200)
            law = dice.pick("gaussian", "log_gamma", "counts")
            draft = pairs(law, dim * dice.number(0.5, 1.5), dim)
    draft.pad = dice.whole(50, 500), y_pad
    return draft


def interactions(dice: Dice) -> Draft:
    signal: SignalName = dice.pick("product", "product", "sine")
    inputs = dice.pick(2, 2, 3) if signal == "product" else 2
    if dice.chance(0.5):
        draft = regression(dice.pick(dice.number(0.4, 0.9), 1), signal, inputs, "label")
    else:
        draft = regression(dice.number(0.6, 2.5), signal, inputs)
    draft.pad, draft.least_rows = (dice.whole(1, 30), 0), 100 * 2**inputs
    return draft


def spread_only(dice: Dice) -> Draft:
    match dice.pick("regression", "regression", "student", "concentric"):
        case "regression":
            dim = dice.whole(1, 4)
            signal: SignalName = dice.pick("linear", "linear", "max", "sine")
            inputs = 1 if signal == "sine" else dice.whole(1, 4)
            return regression(dim * dice.number(0.35, 0.9), signal, inputs, "spread", dim)
        case "student":
            dim = dice.whole(2, 20)
            return Draft("student", {"dim": dim, "dof": dice.whole(1, 3)}, (dim, dim), 2 * dim)
    dim, parts = dice.whole(3, 25), dice.whole(3, 10)
    draft = mixture("concentric", (dim, 1), parts, dim=dim, components=parts)
    draft.parameters = 3 * parts + dim
    return draft


def fine_structure(dice: Dice) -> Draft:
    match dice.pick("sine", "sine", "sine_label", "comb", "cells", "waves"):
        case "sine" | "sine_label" as choice:
            cycles = dice.whole(4, 40)
            if choice == "sine":
                draft = regression(dice.number(0.7, 3), "sine", 1, cycles=cycles)
            else:
                draft = regression(dice.number(0.4, 0.9), "sine", 1, "label", cycles=cycles)
            draft.least_rows = 40 * cycles
        case "comb" | "cells" as choice:
            bits, dim = dice.number(2, 6), dice.whole(1, 3)
            draft = pairs(
                "smoothed_discrete" if choice == "comb" else "rare_event", bits * dim, dim
            )
            draft.least_rows = int(10 * 2**bits)
        case _:
            draft = mixture("waves", (2, 1), 12)
    draft.pad = dice.pick(0, 0, dice.whole(1, 5)), 0
    return draft


def counts(dice: Dice) -> Draft:
    if dice.chance(0.6):
        dim = dice.whole(1, 20)
        return pairs("counts", dim * dice.number(0.3, 1.5), dim, shape=dice.number(0.4, 5))
    dim = dice.whole(1, 4)
    signal: SignalName = dice.pick("linear", "linear", "square")
    return regression(dim * dice.number(0.4, 1.6), signal, dice.whole(1, 5), "count", dim)


def many_classes(dice: Dice) -> Draft:
    classes, zipf = dice.whole(50, 500), dice.pick(0, 0, 0.5, 1)
    match dice.pick("clusters", "clusters", "noisy_labels", "quantized"):
        case "clusters":
            return clusters(classes, dice.whole(3, 16), dice.number(5, 12), zipf)
        case "noisy_labels":
            bits = round(math.log2(classes) * dice.number(0.3, 0.65), 1)
            settings = {"bits": bits, "classes": classes, "zipf": zipf}
            return Draft(
                "noisy_labels", dict(settings), (0, 0), 2 * classes, least_rows=8 * classes
            )
    bins = {"bits": round(math.log2(classes), 1)}
    return Draft("quantized", dict(bins), (1, 0), classes, "light_tails", 8 * classes)


def rare_classes(dice: Dice) -> Draft:
    if dice.chance(0.55):
        return clusters(
            dice.whole(5, 40), dice.whole(2, 12), dice.number(4, 8), dice.number(1.5, 3)
        )
    share = dice.number(0.03, 0.12)
    entropy = -share * math.log2(share) - (1 - share) * math.log2(1 - share)
    bits = entropy * dice.number(0.7, 0.95)
    signal: SignalName = dice.pick("linear", "square", "max")
    draft = regression(bits, signal, dice.whole(2, 6), "label", positives=share)
    draft.least_rows = int(30 / share)
    return draft


def mixed_columns(dice: Dice) -> Draft:
    dim = dice.whole(3, 12)
    draft = pairs("mixed_columns", dim * dice.number(0.3, 1.3), dim, split="random")
    draft.parameters = 8 * dim
    return draft


def heavy_tails(dice: Dice) -> Draft:
    dim = dice.whole(1, 10)
    bits = dim * dice.number(0.4, 2)
    if dice.chance(0.5):  # The extra bit covers the MI of the shared scale.
        return pairs("correlated_student", bits + 1, dim, dof=dice.whole(1, 4))
    return pairs("log_gamma", bits, dim)


def subpopulations(dice: Dice) -> Draft:
    dim, parts = dice.whole(2, 6), dice.whole(2, 8)
    match dice.pick("groups", "groups", "groups", "inliers", "x", "ai", "galaxy"):
        case "groups":
            return mixture("groups", (dim, dim), parts, dim=dim, components=parts)
        case "inliers":
            return mixture("inliers", (dim, dim), 2, dim=dim, inliers=dice.number(0.1, 0.5))
        case "galaxy":
            return mixture("galaxy", (2, 1), 2)
        case shape:
            return mixture(shape, (1, 1), 2 if shape == "x" else 6)


def moderate_mi(dice: Dice) -> Draft:
    dim = dice.whole(1, 20)
    match dice.pick("gaussian", "uniform", "regression", "label"):
        case "gaussian":
            return pairs("gaussian", dice.number(0.3, 6), dim, split="random")
        case "uniform":
            return pairs("smoothed_uniform", dice.number(1, 5), min(dim, 4))
        case "regression":
            return regression(dice.number(0.3, 3), dice.pick("linear", "square", "max"), dim)
    return regression(dice.number(0.15, 0.8), "linear", dim, "label")


def no_dependence(dice: Dice) -> Draft:
    if dice.chance(0.4):
        return clusters(dice.whole(2, 10), dice.whole(2, 20), 0, dice.pick(0, 1))
    return pairs("gaussian", 0, dice.whole(1, 30))


Recipe = Callable[[Dice], Draft]

KINDS: dict[str, tuple[Recipe, int]] = {
    "High MI": (high_mi, 3),
    "Nearly deterministic": (nearly_deterministic, 3),
    "Hidden latents": (hidden_latents, 3),
    "Few relevant columns": (few_relevant_columns, 3),
    "Interactions": (interactions, 3),
    "Spread only": (spread_only, 2),
    "Fine structure": (fine_structure, 2),
    "Counts": (counts, 2),
    "Many classes": (many_classes, 2),
    "Rare classes": (rare_classes, 2),
    "Mixed columns": (mixed_columns, 2),
    "Heavy tails": (heavy_tails, 2),
    "Subpopulations": (subpopulations, 2),
    "Moderate MI": (moderate_mi, 2),
    "No dependence": (no_dependence, 1),
}
"""Each kind of data, with its recipe and its relative frequency."""
