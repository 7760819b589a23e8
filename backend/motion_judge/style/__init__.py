"""Maps, compares, transfers and generates the style of humanoid motion, with an autoregressive flow (Wen 2021)."""
