# The scanner's own rules know credentials by their issuer's format. This one adds those that have no format.
rules:
  - name: A random value under the name of a secret
    id: codex-workflow.secret-value
    confidence: medium
    min_entropy: 3.2
    pattern: |
      (?xi)
      (?: (?:api|access|secret|private|auth|aws|signing|encryption)[_.-]?key | secret | token | passw(?:or)?d | bearer )
      [a-z_]{0,12} ["']?
      (?: \x20{0,8} (?::\x20?str(?:ing)?\x20?)? (?:=|:|:=|=>) \x20{0,8} ["'`]? | \x20 )
      ( [a-z0-9+/_=!@\#$%^&*~-]{12,200} )
      (?: ["'`] | \r?\n )
