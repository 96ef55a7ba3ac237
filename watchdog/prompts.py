"""The sentences that lcs writes to the model."""

SUMMARY_INSTRUCTION = (
    "Stop; call no tools. Write a summary of the work so far, to continue from. "
    "The user's messages, the plan and the list of your steps are kept for you, so leave them out. "
    "Give the causes that you found, with exact names and values, what you decided and why, and any dead end. "
    "Write at most {sentences} short sentences."
)
SUMMARY_FOCUS = " The user wants it to keep this above all: {focus}"
SUMMARY_START = "Summary:"
UNREAD_RESULT = "[not shown]"
NO_SUMMARY = "No summary could be written for the latest of these turns."

COMPACTED = "[Earlier turns were compacted.]"
LATEST = "User, the latest message when this was written"
PINNED = "# Pinned by the user"
RESUME = (
    "Go on with the user's latest message. The steps above are done: do not repeat them. "
    "What is not shown is not known, so do not guess it."
)
RECALL_HINT = "To get hidden lines back, run `lcs recall WORDS` in the shell."
DROPPED = "[Dropped: {what}]"
DROPPED_BUT_RECALLABLE = "[Dropped: {what}. Use `lcs recall WORDS`]"

RECALLED = "[Hidden lines that match, best first:]"
NOTHING_RECALLED = "[No hidden line matches. Give `lcs recall` other words, such as a name or a part of a message.]"
OFFERED = "[Hidden lines with a name from the question below. They may be out of date:]"

NO_RESULT = "[This call has no result: it was interrupted.]"
STRAY_RESULT = "[The result of a call that is no longer shown:]\n"
NO_OPENING = "[The start of this conversation is not shown.]"
REPLY_STARTS_AGAIN = "[lcs: the context window ran out. Room was made, and the reply starts again.]"
