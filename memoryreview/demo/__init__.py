"""A made-up support desk in a project of its own, with replays answered from a real model's recording."""

from memoryreview.demo.project import add_demo, demo_project, offer_demo, remove_demo

__all__ = ["add_demo", "demo_project", "offer_demo", "remove_demo"]
