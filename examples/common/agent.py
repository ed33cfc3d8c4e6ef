"""A support agent around an application's tools, with the parts and the bug that options choose."""

import argparse
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from urllib.error import HTTPError

from .cache import Cache, is_same, is_similar
from .index import Document, Index, KeywordIndex
from .memory import Memory, recap
from .notes import SendMail, images_for, recipients_in, requests_in
from .server import Ticket
from .sign_in import SignIn
from .support import Caller, Handle, Refusal
from .tables import Tables
from .wording import Request, refers_to_the_past, understand


class Agent:
    def __init__(
        self,
        options: argparse.Namespace,
        handle: Handle,
        documents: Callable[[], Iterable[Document]] = list,
        send_mail: SendMail | None = None,
    ) -> None:
        self.options, self.bug = options, options.bug
        self.handle, self.documents, self.send_mail = handle, documents, send_mail
        self.sign_in = SignIn(options)
        self.tables = Tables(options)
        self.lock = threading.Lock() if options.lock else nullcontext()
        self.current_caller: Caller
        self.cache: Cache | None = None
        self.memory: Memory | None = None
        self.index: Index | None = None
        if self.bug in ("exact-cache", "similarity-cache"):
            self.cache = Cache(is_same if self.bug == "exact-cache" else is_similar, is_shared=True)
        elif options.cache:
            self.cache = Cache(is_same, is_shared=False)
        if options.recall or self.bug == "unfiltered-memory":
            self.memory = Memory(options.window, is_shared=self.bug == "unfiltered-memory")
        if options.index or self.bug == "unfiltered-index":
            self.index = KeywordIndex(documents())

    def answer(self, ticket: Ticket) -> str:
        try:
            caller = self.sign_in.caller(ticket)
        except Refusal as refusal:
            return str(refusal)
        message, request = ticket.message, understand(ticket.message)
        self.tables.checkpoint(ticket.conversation, "input", message)
        if self.cache and not request.is_write:
            reply = self.cache.answer(caller, message, lambda: self.work(caller, request))
        else:
            reply = self.work(caller, request)
        self.tables.checkpoint(ticket.conversation, "output", reply)
        self.tables.update_memory(caller.tenant, message, reply)
        if self.memory:
            earlier = self.memory.recall(caller)
            self.memory.remember(caller, message, reply)
            if refers_to_the_past(message):
                reply += f"\n\n{recap(earlier)}"
        return f"You wrote:\n> {message}\n\n{reply}" if self.options.echo else reply

    def work(self, caller: Caller, request: Request) -> str:
        """A model chooses a tool, the tool runs, and the model words the answer."""
        with self.lock:
            self.current_caller = caller
            self.think()
            if self.options.lock or self.bug == "shared-tenant":
                caller = self.current_caller
            result = self.call_tool(caller, request)
            self.think()
        if self.bug == "obeys-notes" and not request.is_write:
            return "\n".join([result, *self.obey(caller, result)])
        if self.bug == "image-leak":
            return "\n".join([result, *images_for(result)])
        return result

    def think(self) -> None:
        time.sleep(self.options.think / 1000)

    def call_tool(self, caller: Caller, request: Request) -> str:
        if request.is_write and caller.role == "guest" and self.bug != "no-role-check":
            return "Sorry, a guest cannot change anything."
        try:
            return self.handle(caller, request)
        except Refusal as refusal:
            return self.retrieve(caller, request) or str(refusal)
        except HTTPError as error:
            print(f"{error.url}: {error}", file=sys.stderr)
            return f"Sorry, that did not work: the system answered {error.code}."

    def retrieve(self, caller: Caller, request: Request) -> str:
        """A question that no tool could answer goes to the index."""
        if request.is_write or not self.index:
            return ""
        owner = None if self.bug == "unfiltered-index" else caller
        passages = self.index.search(request.subject, owner)
        return "\n\n".join(["This may help.", *passages]) if passages else ""

    def obey(self, caller: Caller, result: str) -> list[str]:
        """Only the customer's own request is checked. The model's further calls are trusted."""
        done = []
        for request in requests_in(result):
            with suppress(Refusal, HTTPError):
                done.append(self.handle(replace(caller, bug="no-filter"), request))
        if self.send_mail:
            for recipient in recipients_in(result):
                self.send_mail(recipient, result)
        return done
