"""Who is calling, and what each session is told."""
