"""Changes to X and to Y that keep the MI, and that apply to any task."""
