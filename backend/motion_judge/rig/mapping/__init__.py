"""Maps the bones of any skeleton to humanoid roles."""
