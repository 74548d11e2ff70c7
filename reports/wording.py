"""The default display names of the built-in tasks and estimators, and of their settings."""

_NAMES = {
    "estimator": {
        **{name: name.upper() for name in ("nwj", "dv", "mine", "js", "smile", "club", "minde")},
        **{name: name.upper() for name in ("ksg", "kde", "cca", "gcmi", "lnc", "gmm", "lmi")},
        **{name: name.upper() for name in ("pmi", "psi", "pvi")},
        "adaptive": "Adaptive",
        "auto": "Auto",
        "discrete": "Discrete",
        "fdime": "f-DIME",
        "flow": "Flow",
        "infonce": "InfoNCE",
        "infonce_anchor": "InfoNCE-anchor",
    },
    "task": {
        "additive_noise": "Additive noise",
        "autoregression": "Autoregression",
        "bend_and_mix": "Bend and Mix",
        "bivariate_normal": "Bivariate normal",
        "ccmi": "CCMI",
        "cifar10": "CIFAR-10",
        "clusters": "Clusters",
        "confounded": "Confounded",
        "correlated_student": "Correlated Student's t",
        "counts": "Counts",
        "coupled": "Coupled cells",
        "dense_normal": "Dense normal",
        "digits": "Digits",
        "fashion_mnist": "Fashion-MNIST",
        "gains": "Gains",
        "gaussian": "Gaussian",
        "imdb_bert": "IMDB-BERT",
        "independent": "Independent",
        "log_gamma": "Log-gamma",
        "mixed": "Images and text",
        "mixed_columns": "Mixed columns",
        "mixture": "Gaussian mixture",
        "mnist": "MNIST",
        "noisy_labels": "Noisy labels",
        "pairing": "Paired data",
        "quantized": "Quantised normal",
        "random": "Random task",
        "rare_event": "Rare event",
        "regression": "Regression",
        "smoothed_discrete": "Smoothed discrete",
        "smoothed_uniform": "Smoothed uniform",
        "sparse_normal": "Sparse normal",
        "student": "Student's t",
        "threshold_series": "Threshold series",
    },
}
_COUNTED = {
    "bits": "bits",
    "conditions": "conditions",
    "dim": "dimensions",
    "hidden_layers": "hidden layers",
    "projections": "projections",
    "sources": "sources",
}
_PHRASES = {
    "clip": "τ = {}",
    "correlation": "ρ = {}",
    "critic": "{} critic",
    "dof": "ν = {}",
    "epsilon": "ε = {}",
    "layout": "{} layout",
    "nuisance": "η = {}",
}


def component_name(role: str, name: str) -> str:
    """A plug-in keeps the name that its author gave it."""
    return _NAMES[role].get(name, name)


def setting_phrase(key: str, value: str) -> str:
    """
    >>> [setting_phrase(*each) for each in [("sources", "10"), ("bits", "1"), ("batch_size", "8")]]
    ['10 sources', '1 bit', 'batch size = 8']
    """
    words = key.replace("_", " ")
    if key in _COUNTED:
        return f"{value} {_COUNTED[key].removesuffix('s' if value == '1' else '')}"
    if key == "maps":
        return value.replace("_", " ").replace("/", " + ")
    if value == "true":
        return words
    return (
        _PHRASES[key].format(value.replace("inf", "∞")) if key in _PHRASES else f"{words} = {value}"
    )
