"""Operations, and the tree of tasks that carries them out."""
