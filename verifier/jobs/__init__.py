"""Carries out each kind of job: baseline, evaluation, screening, verdict and seal."""
