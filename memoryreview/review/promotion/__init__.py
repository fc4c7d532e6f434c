"""Takes a memory to another project: a reviewer packs it in the first, and proposes it in the second."""
