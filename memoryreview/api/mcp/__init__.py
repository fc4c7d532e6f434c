"""MCP over HTTP and stdio. The SDK is slow to import, so nothing outside imports a module that uses it."""
