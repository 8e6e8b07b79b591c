"""The log of a run, what is stored beside it, and the state that it folds to."""
