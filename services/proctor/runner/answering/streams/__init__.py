"""Reads a streamed reply: splits it into events, tells what each means, and joins the answer."""
