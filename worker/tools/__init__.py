"""The toolbox that every kind of agent works with."""
