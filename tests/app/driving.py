"""Using the app as a person does, and asking its server directly."""

import http.client
import json
import time
from urllib.parse import urlencode, urlsplit

import discs

import alula
from alula.app.labelled import Animal, FrameLabels, Point
from alula.app.study import NewFrame

SIZE = (320, 180)
SCRIPT = [{0: (50 + 3 * t, 50, 22), 2: (270 - 3 * t, 130, 22)} for t in range(30)]
MOUSE = alula.Skeleton(names=["snout", "left_ear", "right_ear"], edges=[("snout", "left_ear")])


def labelled(by="person", **points):
    return FrameLabels(animals=[Animal(points={name: Point(xy=xy, by=by) for name, xy in points.items()})])


def add_frames(study, numbers, with_labels=False):
    def new_frame(number):
        x, y, _ = SCRIPT[number][0]
        labels = labelled(snout=(x + 20, y), left_ear=(x - 9, y - 15), right_ear=(x - 9, y + 15))
        picture = discs.draw({0: SCRIPT[number][0]})
        return NewFrame(study.folder / "clip.mp4", number, picture, labels if with_labels else FrameLabels())

    return study.add_frames(map(new_frame, numbers))


def request(server, path, body=None, headers=None, with_token=True):
    """The status and content of the answer, from the test's own server."""
    address = urlsplit(server.address)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    target = (address.path if with_token else "/") + path
    connection.request(
        "GET" if body is None else "POST", target, None if body is None else json.dumps(body), headers or {}
    )
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response.status, json.loads(content) if response.getheader("Content-Type") == "application/json" else content


def get(server, path, **query):
    status, answer = request(server, f"api/{path}?{urlencode(query)}")
    assert status == 200, answer
    return answer


def post(server, path, /, **body):
    status, answer = request(server, f"api/{path}", body)
    assert status == 200, answer
    return answer


def eventually(look, expected, seconds=20):
    deadline = time.monotonic() + seconds
    while (seen := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert seen == expected


def on_screen(page, x, y):
    """Where a pixel of the picture lies while the whole of it shows."""
    box = page.locator("canvas[id$=stage]:visible").bounding_box()
    scale = min(box["width"] / SIZE[0], box["height"] / SIZE[1])
    return (
        box["x"] + box["width"] / 2 + (x + 0.5 - SIZE[0] / 2) * scale,
        box["y"] + box["height"] / 2 + (y + 0.5 - SIZE[1] / 2) * scale,
    )


def click(page, x, y):
    page.mouse.click(*on_screen(page, x, y))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def shows(page, selector, text):
    page.locator(selector).filter(has_text=text).first.wait_for()


def fits(page):
    """Whether all that can be pressed lies within the window."""
    return page.evaluate(
        """[...document.querySelectorAll("header button, .commands button, canvas")].every((each) => {
             const { right, bottom } = each.getBoundingClientRect();
             return right <= innerWidth && bottom <= innerHeight;
           }) && document.documentElement.scrollHeight <= innerHeight"""
    )
