"""Trying the models on all columns, on those that matter, and on their components."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mibench.core.stages import report_stage
from mibench.estimators.auto.candidates import Candidate, best_of, total
from mibench.estimators.auto.models.densities import MOST_MIXTURE_COLUMNS
from mibench.estimators.auto.models.gaussian import gaussian_candidate
from mibench.estimators.auto.models.neighbours import MOST_COLUMNS
from mibench.estimators.auto.models.portfolio import candidates, is_gaussian
from mibench.estimators.auto.projections import dependent_projections
from mibench.estimators.auto.residuals import Block
from mibench.estimators.auto.structure import relevant_columns
from mibench.estimators.regression.components import independent_components
from mibench.estimators.regression.problem import Columns, Problem

MOST_SCREENED_CELLS = 1e7
MOST_THOROUGH_BLOCKS = 4
FEW_COLUMNS = 3
SIMPLE_WIDTH = 2


class Search(NamedTuple):
    """What was found.

    Attributes:
        is_simple: Whether the dependence splits into pairs of columns, or is Gaussian. The models
            then leave little room for a dependence that they all miss.
        is_wide: Whether so many columns matter that most models saw only their principal
            components. Those models can agree and yet all miss the same thing.
    """

    candidates: list[Candidate]
    is_simple: bool
    is_wide: bool = False


def search(problem: Problem, max_steps: int) -> Search:
    """Try the models that suit the problem.

    Args:
        max_steps: For the networks of the critic, which is tried only where nothing simple fits.
    """
    if problem.width == 2:
        return Search(candidates(problem), is_simple=True)
    whole = problem.on(_affordable(problem.x), _affordable(problem.y))
    report_stage("screening the columns")
    linked, blocks = relevant_columns(whole)
    relevant = _on_block(whole, _joined(blocks)) if blocks else whole
    is_pairs = bool(blocks) and all(len(a) + len(b) <= SIMPLE_WIDTH for a, b in blocks)
    is_simple = is_pairs or (bool(blocks) and is_gaussian(relevant))
    report_stage("fitting models")
    found = [Candidate.independence(len(whole))]
    found += _named(candidates(relevant, not is_pairs or len(blocks) == 1), relevant, whole)
    if len(blocks) > 1:
        found.append(_by_blocks(whole, blocks))
    if relevant.width < whole.width:
        found += _with_the_rest(whole, _joined(blocks), best_of(found))
        unscreened = candidates(whole, is_thorough=whole.has_labels)
        if is_simple and (leader := best_of(unscreened)).leads(best_of(found)):
            # The screening has missed columns, so its structure says nothing about the whole.
            is_simple = leader.family == "linear" and is_gaussian(whole)
        found += unscreened
    if blocks and sum(map(len, linked)) < relevant.width:
        narrow = _on_block(whole, linked)
        found += _named(candidates(narrow, narrow.width <= 8), narrow, whole)
    if not is_simple:
        report_stage("fitting models to components")
        found += _on_components(relevant)
    is_reduced = (whole.x, whole.y) != (problem.x, problem.y)
    is_wide = is_reduced or relevant.width > MOST_MIXTURE_COLUMNS
    if is_wide and not problem.has_labels:
        report_stage("learning projections")
        found += _on_projections(problem)
    is_small = bool(blocks) and all(len(a) + len(b) <= FEW_COLUMNS for a, b in blocks)
    if max_steps and not (is_simple or is_small):
        from mibench.estimators.auto.critic.sample import critic_candidates

        report_stage("training a critic")
        found += critic_candidates(problem if is_reduced else relevant, max_steps, best_of(found))
    return Search(found, is_simple and not is_reduced, is_wide)


def _on_components(problem: Problem) -> Iterator[Candidate]:
    latent = problem.on(_latent(problem.x), _latent(problem.y))
    if latent.width < problem.width:
        yield from (each.on_view("principal components") for each in candidates(latent))
        yield from (each.on_view("principal components") for each in _screened(latent))
    unmixed = latent.on(_unmixed(latent.x), _unmixed(latent.y))
    if (unmixed.x, unmixed.y) != (latent.x, latent.y):
        found = [*_screened(unmixed)]
        if not problem.has_labels:
            found.append(gaussian_candidate(unmixed))
        yield from (each.on_view("independent components") for each in found)


def _on_projections(problem: Problem) -> Iterator[Candidate]:
    """The best model of the first few pairs. Later pairs may only repeat earlier ones."""
    if (found := dependent_projections(problem, problem.rng)) is None:
        return
    best, lost = Candidate.independence(len(problem)), 0.0
    for count, (held_out, fitted) in enumerate(zip(found.held_out, found.fitted, strict=True), 1):
        x, y = problem.x.derived(found.u[:, :count]), problem.y.derived(found.v[:, :count])
        # A model's own shortfall would count what a later pair repeats of an earlier one.
        models = candidates(problem.on(x, y), count <= MOST_THOROUGH_BLOCKS)
        rival = best_of(replace(each, shortfall=0.0) for each in models)
        if not rival.leads(best):
            break
        # Training rows overstate the MI by as much as held-out rows understate it (Akaike, 1974).
        added = np.clip((rival.held_out - best.held_out).mean() / max(held_out, 1e-9), 0, 1)
        best, lost = rival, lost + added * min(max(fitted - held_out, 0), held_out) / 2
    yield replace(
        best.on_view("learnt projections"),
        family="projections",
        shortfall=lost,
        doubt=best.doubt + lost,
        fits_well=False,
    )


def _with_the_rest(problem: Problem, used: Block, found: Candidate) -> Iterator[Candidate]:
    """A strong dependence hides one in other columns that no screening test can see."""
    sides = zip((problem.x, problem.y), used, strict=True)
    in_x, in_y = (np.setdiff1d(np.arange(side.width), own) for side, own in sides)
    if len(in_x) and len(in_y) and SIMPLE_WIDTH < len(in_x) + len(in_y) <= MOST_COLUMNS:
        rest = best_of(candidates(_on_block(problem, (in_x, in_y))))
        if rest.family != "none":
            yield total([found, rest])


def _screened(problem: Problem) -> Iterator[Candidate]:
    """Candidates from the problem's blocks, unless all its columns form one."""
    blocks = relevant_columns(problem)[1] if problem.width > 2 else []
    if len(blocks) > 1:
        yield _by_blocks(problem, blocks)
    elif blocks and (relevant := _on_block(problem, blocks[0])).width < problem.width:
        yield best_of(candidates(relevant))


def _by_blocks(problem: Problem, blocks: list[Block]) -> Candidate:
    parts = [_on_block(problem, block) for block in blocks]
    is_thorough = len(blocks) <= MOST_THOROUGH_BLOCKS
    return total([best_of(candidates(part, is_thorough)) for part in parts])


def _on_block(problem: Problem, block: Block) -> Problem:
    return problem.on(problem.x.select(block[0]), problem.y.select(block[1]))


def _joined(blocks: list[Block]) -> Block:
    in_x, in_y = (np.sort(np.concatenate(side)) for side in zip(*blocks, strict=True))
    return in_x, in_y


def _named(found: list[Candidate], part: Problem, whole: Problem) -> list[Candidate]:
    if part.width == whole.width:
        return found
    return [each.on_view(f"{part.width} of the {whole.width} columns") for each in found[1:]]


def _affordable(side: Columns) -> Columns:
    """The side itself, or its principal components if it is too large to rank column by column."""
    if side.values.size <= MOST_SCREENED_CELLS and side.values.ndim != 4:
        return side
    return side.derived(side.components.values)


def _latent(side: Columns) -> Columns:
    """The principal components before a sharp drop in variance, if there is one."""
    if side.width < 4:
        return side
    components = side.components
    is_low_rank = components.width < min(side.width, 32)
    widths = [components.width] if is_low_rank else components.latent_widths()
    return side.derived(components.values[:, : widths[0]]) if widths else side


def _unmixed(side: Columns) -> Columns:
    if side.width < 2 or side.has_ties.any():
        return side
    sources = independent_components(side.components.values, side.rng)
    return side if sources is None else side.derived(sources)
