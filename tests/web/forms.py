"""A page as a browser with no script holds it: each form is sent with the fields that it was drawn with."""

from bs4 import BeautifulSoup


class Tab:
    def __init__(self, client, url):
        self.client = client
        self._show(client.get(url, follow=True))

    def _show(self, response):
        self.response, self.status = response, response.status_code
        self.url = response.wsgi_request.get_full_path()
        self.soup = BeautifulSoup(response.text, "html.parser")
        self.text = " ".join(self.soup.get_text(" ").split())
        return self

    def _find(self, tag, words, within):
        found = [
            each for each in self.soup.select(f"{within} {tag}") if each.get_text().strip().startswith(words)
        ]
        assert found, f"No {tag} says {words!r} in: {self.text}"
        return found[0]

    def follow(self, words, within=""):
        address = self._find("a", words, within)["href"]
        return self._show(
            self.client.get(self.url.partition("?")[0] + address if address[0] == "?" else address)
        )

    def press(self, words, within="", **typed):
        button = self._find("button", words, within)
        assert not button.has_attr("disabled")
        form = button.find_parent("form")
        fields = values(form) | ({button["name"]: button["value"]} if button.has_attr("name") else {}) | typed
        send = self.client.post if form.get("method") == "post" else self.client.get
        sent = {name: value for name, value in fields.items() if value is not None}
        return self._show(send(form.get("action") or self.url, sent, follow=True))

    def value(self, name):
        return values(self.soup)[name][0]


def values(form):
    found = {}
    for field in form.select("input[name], textarea[name], select[name]"):
        if field.name == "select":
            option = field.find("option", selected=True) or field.option
            value = option.get("value", option.text)
        elif field.name == "textarea":
            value = field.text.removeprefix("\n")
        elif field["type"] in ("checkbox", "radio"):
            value = field.get("value", "on") if field.has_attr("checked") else None
        else:
            value = field.get("value", "")
        found.setdefault(field["name"], []).extend([] if value is None else [value])
    return found
