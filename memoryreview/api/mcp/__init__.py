"""MCP over HTTP and stdio. The SDK is slow to import, so the modules that use it are imported lazily."""
