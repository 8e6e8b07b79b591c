"""Everything that is checked before a measurement of a task is believed. `qualify` runs the guards, one to a file."""
