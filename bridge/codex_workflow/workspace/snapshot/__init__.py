"""The user's files, index and commits as stored trees."""
