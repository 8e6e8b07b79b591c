"""Works out from a run's state what it has achieved."""
