"""Starting tasks and waiting on them, through the commands."""

from tests.support import until

# It goes on only when the test sends it mail.
UNTIL_MAIL = "until beespace mail list | grep -q {}; do sleep 0.2; done"


def run(place, command, *options, expect=0):
    return place.json("task", "run", "Do it", "--command", command, "--wait", *options, expect=expect)


def start(place, command, *options):
    return place.json("task", "run", "Do it", "--command", command, *options)


def reaches(place, task, state, seconds=120):
    def check():
        now = place.json("task", "show", task["id"])
        assert state == "failed" or now["state"] != "failed", log(place, task)
        return now["state"] == state and now

    return until(check, seconds)


def log(place, task):
    return place.json("task", "logs", task["id"])["log"]


def says(place, task, text):
    until(lambda: text in log(place, task))


def file_of(place, task, path):
    return place.git("show", f"{task['branch']}:{path}")
