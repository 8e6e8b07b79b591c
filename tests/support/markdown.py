"""Reads Markdown as a forge does."""

from markdown_it import MarkdownIt

from waggle.export.pull_request import END_OF_FOLD, FOLD


def live_parts(markdown):
    """The links, images, HTML and mentions that a reader would get, apart from the fold of a note."""
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    blocks = [block for block in blocks if block.content.strip() not in (FOLD, END_OF_FOLD)]
    tokens = [token for block in blocks for token in block.children or [block]]
    return [
        token.content or token.type
        for token in tokens
        if token.type in ("link_open", "image", "html_inline", "html_block")
        or (token.type == "text" and ("@" in token.content or "://" in token.content))
    ]
