"""Short or readable forms of files. A file whose content does not fit its name's form is shown in full."""
