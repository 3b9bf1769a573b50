"""The least that a durable send can cost here: Starlette on uvicorn, doing one SQLite insert. `PORT FILE` serves it."""

import sqlite3
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


def main(port, file):
    db = sqlite3.connect(file, isolation_level=None)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE messages (recipient, body)")

    async def send(request):
        message = await request.json()
        return JSONResponse({"id": db.execute("INSERT INTO messages VALUES (:to, :body)", message).lastrowid})

    uvicorn.run(Starlette(routes=[Route("/send", send, methods=["POST"])]), port=int(port), log_level="error")


if __name__ == "__main__":
    main(*sys.argv[1:])
