"""What a Reviewer would fetch before anything else, so that it need not spend a request on that."""
