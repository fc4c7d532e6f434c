"""Receives OpenTelemetry spans from running agents, and records each finished trace as an episode."""
