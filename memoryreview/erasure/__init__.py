"""Erases a subject, an episode, a memory or a proposal with all its copies, and prunes old episodes.

`build_plan` finds every affected row without writing anything. The preview shows that `Plan`, and `eraser`
carries it out. A lesson here is any memory or proposal, and a wording is one version or revision of it.
"""
