"""Faster twins of plain torch code, and all use of torch's private operators.

Each twin is used only where `probe` finds its operators, and is tested against the plain code.
"""
