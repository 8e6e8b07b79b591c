"""Imports the tasks of OpenEvolve, ShinkaEvolve, CORAL and AlgoTune. The way in is `registry.find_importer`."""
