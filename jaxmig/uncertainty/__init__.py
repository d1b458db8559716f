"""How sure an estimate is: sandwich, bootstrap and profile intervals."""
