"""Which mutual-information estimator can I trust, on what data?"""
