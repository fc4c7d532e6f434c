"""What the demo is, and the way to remove it."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS
from memoryreview.demo import remove_demo
from memoryreview.lib.errors import NotFound
from memoryreview.web.pages import Request, page


@page(write=ADMINS)
def demo_page(request: Request) -> HttpResponse:
    if not request.actor.project.is_demo:
        raise NotFound("This project is not the demo.")
    if request.method != "POST":
        return render(request, "settings/demo.html")
    remove_demo()
    messages.success(request, "The demo is removed. To get it back, run: memoryreview demo add")
    return redirect("home")
