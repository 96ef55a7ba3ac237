"""All that lcs says to the model, apart from the lines of its steps."""

# The request for a summary
SUMMARY_INSTRUCTION = (
    "Stop; call no tools. Write a summary of the work so far, to continue from. "
    "The user's messages, the plan and the list of your steps are kept for you, so leave them out. "
    "Give the causes that you found, with exact names and values, what you decided and why, and any dead end. "
    "Write at most {sentences} short sentences."
)
SUMMARY_FOCUS = " The user wants it to keep this above all: {focus}"
SUMMARY_START = "Summary:"
UNREAD_RESULT = "[not shown]"
YOUR_ANSWER_WAS = "[You answered:]"

# The handover
COMPACTED = "[Earlier turns were compacted.]"
USER = "# User"
LATEST = ", the latest message when this was written"
ANSWERING = ", answering {question}"
REFUSING = ", refusing {call}"
SHORTENED = " [shortened to save room]"
ATTACHMENT = " [had an attachment, which is left out]"
ANSWER = "# You answered"
PROPOSAL = "# You put this to the user"
STEPS = "# Your tool calls ({count})"
LAST_STEP = "The last command or edit: {line}"
FILES = {"changed": "Changed", "perhaps changed": "Perhaps changed", "read": "Read", "partly read": "Partly read"}
IN_FOLDER = " (all in {folder})"
MORE_FILES = "{count} earlier files"
RULES = "# Rules"
SKILL = "# Rules of the skill {name}"
RULES_LEFT_OUT = "[Left out to save room: {what}]"
SUMMARY = "# Summary"
NO_SUMMARY = "No summary could be written for the latest of these turns."
LEFT_OUT_BELOW = "[Left out of what follows, to save room: {what}.]"
GAP = "[…]"
EARLIER_CALLS = "[The earlier calls are left out.]"
PASTE_LEFT_OUT = "[… {count} lines are left out.]"
PINNED = "# Pinned by the user"
PLAN = "# Your plan at that point"
RUNNING = "# Commands that were still running at that point"
RESUME = (
    "Go on with the user's latest message. The tool calls above were made: do not repeat them without need. "
    "What is not shown is not known, so do not guess it."
)
CARRIED_OVER = "[This work was begun in another conversation. Here is what the user and you did there.]"
REST_IS_MISSING = "[The latest turns of that conversation are missing here.]"
CARRY_ON = (
    "Carry this work on. The tool calls above were made: do not repeat them without need. "
    "What is not shown is not known, so look it up or ask."
)

# In the place of what is hidden
RECALL_HINT = "To get hidden lines back, run `lcs recall WORDS` in the shell."
DROPPED = "[Dropped: {what}]"
DROPPED_BUT_RECALLABLE = "[Dropped: {what}. Use `lcs recall WORDS`]"
DROPPED_ARGUMENTS = "[Your call had more arguments, which are now hidden: {what}]"
REPLY_SHORTENED = "[Parts of your reply above are hidden, to fit the context window.]"
MIDDLE_LEFT_OUT = "{count} characters are left out here, to fit the context window. {advice}"
CUT = "[Only the first {extent} are shown, to fit the context window: this result has {size}. {advice}]"
NEXT_LINE = "The next is line {number}."
TOO_LARGE = "Do not request it whole again. Search it, or read a line range."
TOO_MANY = "The results of this turn did not fit together. Request fewer at a time, or read a line range."
TELL_THE_USER = "Tell the user that you have not seen all of it."

# A change in the system prompt
SYSTEM_CHANGED = "[Your system prompt has changed. From here on, this change overrides what it says above.]"
NO_LONGER_HOLDS = "[These lines no longer hold:]"
NOW_HOLDS = "[These lines hold now, as a part of the system prompt:]"
PASSAGE = 'All from "{first}" to "{last}"'
END_OF_THE_CHANGE = "[End of the change to the system prompt.]"

# Recall
RECALLED = "[Hidden lines that match, best first:]"
NOTHING_RECALLED = "[No hidden line matches. Give `lcs recall` other words, such as a name or a part of a message.]"
OFFERED = "[Hidden lines with a name from the question below. They may be out of date:]"

# Mending
NO_RESULT = "[This call has no result: it was interrupted.]"
STRAY_RESULT = "[The result of a call that is no longer shown:]\n"
NO_OPENING = "[The start of this conversation is not shown.]"
IMAGE_FOLLOWS = "[This result has an attachment, which follows the results.]"
IMAGE_OF_A_RESULT = "[This attachment is from a result above, and not from the user.]"
IMAGE_LEFT_OUT = "[This result has an attachment, which cannot be shown to you.]"
USER_THEN_WROTE = "[That is the end of the result. The user then wrote:]"
REPLY_STARTS_AGAIN = "[lcs: the context window ran out. Room was made, and the reply starts again.]"
