"""Initialisation, schedules and the epoch loops, shared by both back ends."""
