"""The JavaScript client that the plugins for dsh and OpenCode share."""
