"""From two trees to patches."""
