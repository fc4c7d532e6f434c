from django.urls import include, path

from memoryreview.api.mcp.views import endpoint
from memoryreview.api.root import api
from memoryreview.api.traces import export_traces

urlpatterns = [
    path("api/v1/", api.urls),
    path("v1/traces", export_traces, name="traces"),
    path("mcp", endpoint, name="mcp"),
    path("", include("memoryreview.web.urls")),
]
