"""The private, frozen copies in which the Planner and the Reviewer work."""
