"""A page's forms, read and submitted as a browser would."""

from html.parser import HTMLParser
from urllib.parse import urlencode


class Form:
    def __init__(self, action, method):
        self.action, self.method = action, method
        self.values = {}  # each field's list of values
        self.buttons = {}  # by label, what pressing it adds

    def __getitem__(self, name):
        return self.values[name][0]

    def tick(self, name, value, *, on=True):
        others = [each for each in self.values.get(name, []) if each != value]
        self.values[name] = [*others, value] if on else others

    def send(self, visitor, button, **typed):
        """Gives the first response, following no redirect."""
        data = self.values | self.buttons[button] | {name: [v] for name, v in typed.items()}
        if self.method == "get":
            return visitor.get(f"{self.action.partition('?')[0]}?{urlencode(data, doseq=True)}")
        return visitor.post(self.action, data)


def form_with(page, button):
    """The first form of a response that has a button with this label."""
    parser = FormParser(page.wsgi_request.get_full_path())
    parser.feed(page.text)
    found = [form for form in parser.forms if button in form.buttons]
    assert found, f"No button “{button}”, only {[b for f in parser.forms for b in f.buttons]}"
    return found[0]


class FormParser(HTMLParser):
    def __init__(self, url):
        super().__init__()
        self.url, self.forms, self.form = url, [], None
        self.opened, self.text = {}, ""

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.form = Form(attrs.get("action") or self.url, attrs.get("method", "get"))
            self.forms.append(self.form)
        elif self.form is None or "disabled" in attrs:
            return
        elif tag in ("button", "select", "textarea"):
            self.opened, self.text = attrs, ""
        elif tag == "option":
            if "selected" in attrs or self.opened["name"] not in self.form.values:
                self.form.values[self.opened["name"]] = [attrs["value"]]
        elif tag == "input" and attrs.get("type") in ("checkbox", "radio"):
            if "checked" in attrs:
                self.form.tick(attrs["name"], attrs.get("value", "on"))
        elif tag == "input" and attrs.get("type") != "file":
            self.form.values[attrs["name"]] = [attrs.get("value") or ""]

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        name = self.opened.get("name")
        if tag == "form":
            self.form = None
        elif self.form and tag == "textarea":
            self.form.values[name] = [self.text.removeprefix("\n")]
        elif self.form and tag == "button":
            self.form.buttons[self.text.strip()] = {name: [self.opened["value"]]} if name else {}
