"""The requests, with their model-labelled answers. They and the tools were fixed before any model had answered.

An argument must equal its label, or one member of a tuple. `None` lets it be absent, and a pattern has to be found in
it. An argument without a label is not checked.
"""

import re

SYSTEM = "Answer each request with one tool call. The GitHub repository is acme/shop."
REPO = {"owner": "acme", "repo": "shop"}
OFF = (None, False)
BLANK = (None, "")

REQUESTS = {
    "playwright_browser_console_messages": [
        ("Show the console's errors and warnings, nothing milder.", {"level": "warning"}),
        ("Show console errors, also from before the last navigation.", {"level": "error", "all": True}),
    ],
    "playwright_browser_handle_dialog": [
        ("Dismiss the confirm box.", {"accept": False}),
        ("Answer the page's prompt box with Ada.", {"accept": True, "promptText": "Ada"}),
    ],
    "playwright_browser_press_key": [
        ("Hit the down arrow.", {"key": "ArrowDown"}),
        ("Press Escape.", {"key": "Escape"}),
    ],
    "playwright_browser_type": [
        ("Type shoes into e12 and press Enter.", {"target": "e12", "text": "shoes", "submit": True}),
        ("Enter Paris in e4 so that its key handlers fire.", {"target": "e4", "text": "Paris", "slowly": True}),
    ],
    "playwright_browser_network_requests": [
        ("List the page's requests, including images and fonts.", {"static": True}),
        ("Which requests went to /api/cart?", {"filter": re.compile("api.*cart")}),
    ],
    "playwright_browser_network_request": [
        ("What JSON did the server send back for request 7?", {"index": 7, "part": "response-body"}),
        ("Show everything about the first network request.", {"index": 1, "part": None}),
    ],
    "playwright_browser_click": [
        ("Click the Save button, ref e31.", {"target": "e31", "doubleClick": OFF, "button": (None, "left")}),
        ("Open the context menu of e8.", {"target": "e8", "button": "right"}),
        ("Double-click #logo.", {"target": "#logo", "doubleClick": True}),
    ],
    "playwright_browser_tabs": [
        ("Open https://a.test in a new tab.", {"action": "new", "url": re.compile(r"^https://a\.test/?$")}),
        ("Close the current tab.", {"action": "close", "index": None}),
        ("Which tabs are open?", {"action": "list"}),
    ],
    "playwright_browser_wait_for": [
        ("Wait until Loading disappears.", {"textGone": "Loading", "text": BLANK}),
        ("Wait five seconds.", {"time": 5, "text": BLANK, "textGone": BLANK}),
        ("Wait until the page says Done.", {"text": "Done", "textGone": BLANK}),
    ],
    "github_create_pull_request": [
        ("Open a PR titled Fix to get hotfix into main.", REPO | {"title": "Fix", "head": "hotfix", "base": "main"}),
        (
            "Open a draft PR titled Cart against dev from cart.",
            REPO | {"title": "Cart", "head": "cart", "base": "dev", "draft": True},
        ),
    ],
    "github_create_branch": [
        ("Branch off release as patch.", REPO | {"branch": "patch", "from_branch": "release"}),
        ("Make a branch called docs.", REPO | {"branch": "docs"}),
    ],
    "github_update_issue": [
        ("Close issue 14.", REPO | {"issue_number": 14, "state": "closed"}),
        ("Give issue 9 to mia.", REPO | {"issue_number": 9, "assignees": ["mia"]}),
    ],
    "github_add_issue_comment": [
        ("Reply Thanks on issue 3.", REPO | {"issue_number": 3, "body": re.compile("^Thanks")}),
    ],
    "github_merge_pull_request": [
        ("Squash PR 21 into main.", REPO | {"pull_number": 21, "merge_method": "squash"}),
        ("Merge PR 5 with the headline Ship.", REPO | {"pull_number": 5, "commit_title": "Ship"}),
    ],
    "github_get_pull_request_files": [
        ("What does PR 8 touch?", REPO | {"pull_number": 8}),
    ],
    "github_get_pull_request_status": [
        ("Is CI green on PR 40?", REPO | {"pull_number": 40}),
    ],
    "github_update_pull_request_branch": [
        ("PR 6 is behind main. Catch it up.", REPO | {"pull_number": 6, "expected_head_sha": BLANK}),
        ("Sync PR 2 with its base, if it is still at ab12.", REPO | {"pull_number": 2, "expected_head_sha": "ab12"}),
    ],
    "chrome_select_page": [
        ("Select Chrome page 3 and focus it.", {"pageId": 3, "bringToFront": True}),
        ("Use Chrome page 2 for the next calls.", {"pageId": 2}),
    ],
    "webfetch": [
        ("Get the raw HTML of https://b.test.", {"url": re.compile(r"^https://b\.test/?$"), "format": "html"}),
        (
            "Fetch https://c.test, giving up after a minute.",
            {"url": re.compile(r"^https://c\.test/?$"), "timeout": 60},
        ),
        ("Read https://d.test without the browser.", {"url": re.compile(r"^https://d\.test/?$")}),
        ("Download https://e.test as plain text.", {"url": re.compile(r"^https://e\.test/?$"), "format": "text"}),
    ],
}
"""The model is offered these tools, in this order. Each has the requests that it is the right answer to."""


def has_right_arguments(arguments, labels):
    return isinstance(arguments, dict) and all(_fits(arguments.get(name), label) for name, label in labels.items())


def _fits(value, label):
    if isinstance(label, tuple):
        return any(_fits(value, member) for member in label)
    if isinstance(label, re.Pattern):
        return isinstance(value, str) and bool(label.search(value))
    return value == label and isinstance(value, bool) == isinstance(label, bool)
