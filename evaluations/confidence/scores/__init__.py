"""Confidence scores, and their fitting and calibration."""
