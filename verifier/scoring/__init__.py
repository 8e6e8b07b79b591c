"""Scores a snapshot on a set of cases, alone or in pairs with another."""
