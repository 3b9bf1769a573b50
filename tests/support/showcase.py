"""A project in mid-flight, made through the real commands, for looking at the dashboard."""

import json

from tests.support import edge, jsonl, record, until

PRICES = "def total(items):\n    subtotal = sum(item.price for item in items)\n    return round(subtotal, 2)\n"
EPICS = {
    "Checkout that handles tax and discounts": [
        *("Apply discount codes to the total", "Show tax at checkout", "Review the payment retry logic"),
        *("Store the cart for guests", "Round prices for each currency"),
    ],
    "Sign-in with one-time codes": [
        "Add the login form",
        "Rate-limit code requests",
        "Expire unused codes",
        "Send codes by mail",
    ],
}


def arrange(machine):
    issues = []
    for number, (epic, titles) in enumerate(EPICS.items(), 1):
        issues.append(record(f"shop-{number}", title=epic, issue_type="epic"))
        for place, title in enumerate(titles, 1):
            parent = [edge(f"shop-{number}", "parent-child")]
            issues.append(record(f"shop-{number}.{place}", title=title, priority=min(place, 3), dependencies=parent))
    issues[2]["description"] = (
        "Customers see tax only on the invoice.\n\n- Show it under the subtotal\n- Use `tax.rate_for(country)`"
    )
    alice = machine.repository(files={"src/prices.py": PRICES, ".beads/issues.jsonl": jsonl(*issues)})
    alice.run("init", "--role", "backend")
    roles = ("frontend", "reviewer", "frontend", "backend")
    team = bob, charlie, dave, eve = [alice.add_worktree("--role", role) for role in roles]
    for place, issue_id in zip([alice, *team], ("1.1", "1.2", "1.3", "2.1", "2.2"), strict=True):
        place.run("issue", "update", f"shop-{issue_id}", "--claim")
    alice.run("issue", "update", "shop-1.5", "shop-2.4", "--claim")
    alice.run("issue", "close", "shop-1.5", "shop-2.4")
    alice.run("reserve", "src/discounts/**", "--issue", "shop-1.1")
    eve.run("reserve", "migrations/", "port:6379")
    alice.write("src/prices.py", PRICES.replace("round(subtotal, 2)", "round(subtotal - discount(items), 2)"))
    bob.write("src/prices.py", PRICES.replace("round(subtotal, 2)", "round(subtotal * (1 + TAX), 2)"))
    bob.write("web/checkout/Summary.tsx", "export {}\n")
    dave.write("web/login/Form.tsx", "export {}\n")
    alice.run("board", "post", "module:prices.total", "total(items, code=None) -> Decimal")
    dave.run("chat", "send-and-leave", "eve", "Which status does a throttled code request return?")
    eve.run("chat", "send-and-leave", "dave", "429, with Retry-After in seconds.")
    charlie.run("mail", "send", "alice", "Retries look right. One test is missing for timeouts.", "--issue", "shop-1.3")
    alice.run(
        "mail",
        "send",
        "bob",
        "`total()` now takes a discount code. Tax is yours.",
        "--category",
        "HANDOFF",
        "--issue",
        "shop-1.2",
    )
    bob.run("issue", "comments", "add", "shop-1.2", "The summary renders. Waiting for the rule on rounding.")
    situation = "The issue does not say, and the two differ by a few cents an order."
    bob.run(
        "escalate",
        "Is tax added before or after discounts?",
        situation,
        "--choice",
        "Before",
        "--choice",
        "After",
        "--issue",
        "shop-1.2",
    )
    for place, cli, name in (
        (alice, "claude", "PostToolUse"),
        (bob, "codex", "PostToolUse"),
        (charlie, "gemini", "AfterAgent"),
        (dave, "claude", "PermissionRequest"),
        (eve, "codex", "PostToolUse"),
    ):
        place.run("hook", cli, stdin=json.dumps({"hook_event_name": name}).encode())
    until(lambda: alice.json("conflicts")["conflicts"])
    return [alice, *team]
