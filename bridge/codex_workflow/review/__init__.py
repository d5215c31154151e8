"""What is reviewed, what the model is shown, and how one round is played.

Plain functions here may read files and run git, so the engine calls them in a worker thread.
"""
