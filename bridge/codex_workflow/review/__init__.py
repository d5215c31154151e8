"""What a review is about, and how a round goes. Nothing here knows of the store, leases or sessions."""
