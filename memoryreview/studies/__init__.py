"""Replays a family's cases over its history, to find where its memory got worse.

There are three kinds of study. A bisect finds the change that caused a decline. A leave-one-out finds a
harmful memory among those served now. A curve scores the whole history, and raises an alarm on a decline.

`scheduling` queues a study, and `engine` runs its `search` a batch at a time.
"""
