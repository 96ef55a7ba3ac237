"""All that lcs says to the model, apart from the lines of its steps."""

# The request for a summary
SUMMARY_REQUEST = "Stop; call no tools. Write a summary of the work so far, to continue from."
DIALOGUE_IS_KEPT = (
    "The user's messages, your final answers and the plan are kept, so leave them out. "
    "What you wrote and ran on the way may not be."
)
DIALOGUE_GOES = (
    "Only the latest messages and answers are kept. "
    "So give each rule, decision and open request from the older ones that still holds."
)
EARLIER_SUMMARY_GOES = "It replaces your earlier summary, so repeat what still holds of that."
SUMMARY_CONTENT = (
    "Give the causes that you found, with exact names and values, what you decided and why, any dead end, "
    "and any command that you will need again. "
    "Write at most {sentences} short sentences."
)
SUMMARY_FOCUS = "The user wants it to keep this above all: {focus}"
SUMMARY_LANGUAGE = "Write in the language of the user's messages."
SUMMARY_START = "Summary:"
LIST_START = "-"
"""The start of a summary in any language."""
UNREAD_RESULT = "[This call has been answered. You get its result after your summary, so it need not be made again.]"
YOUR_ANSWER_WAS = "[You answered:]"

# The head of a handover
COMPACTED_BEGINS = "[Earlier turns were compacted."
"""The start of a handover, the same in every release."""
COMPACTED = f"{COMPACTED_BEGINS} This is a record of them, oldest first.]"
USER = "# The user wrote"
ANSWERING = ", answering {question}"
REFUSING = ", refusing {call}"
SHORTENED = " [shortened]"
ATTACHMENT = " [had an attachment, which is left out]"
ANSWER = "# You answered"
REMARK = "# You wrote, while still at work"
REMARKS = "# What you wrote on the way"
QUOTE = "<quote>\n{text}\n</quote>"
PROPOSAL = "# You put this to the user"
STEPS = "# Your tool calls ({count})"
FILES = {
    "changed": "Changed",
    "perhaps changed": "Perhaps changed",
    "removed": "Removed",
    "perhaps removed": "Perhaps removed",
    "read": "Read",
    "partly read": "Partly read",
}
IN_FOLDER = " (all in {folder})"
MORE_FILES = "{count} earlier files"
ACTION = "Ran: {call}"
ONLY_LOOKED = "No change is known from them."
IT_FAILED = " (failed)"
IT_WENT_ON = " (went on in the background)"
EARLIER_CALLS = "[Some earlier calls are left out.]"
EARLIER_ACTIONS = "[{count} earlier commands are left out.]"
RULES = "# Context that came with the turns, and not from the user"
RULES_LEFT_OUT = '[Left out: added context that begins "{start}"]'
SKILL = "# The skill {name}"
SKILL_LEFT_OUT = "[Left out: the skill {name}. Load it again if you still need it.]"
SUMMARY = "# Your summary of the work up to about here (later turns may have overtaken it)"
NO_SUMMARY = "No summary could be written for the latest of these turns."
EARLIER_RECORD = "# The oldest turns"
AGENTS_SUMMARY = "# The agent's summary of earlier turns (later turns may have overtaken it)"
LEFT_OUT_BELOW = "[Left out of this part of the record, to save room: {what}.]"
GAP = "[Some of what was said is left out here.]"
PASTE_LEFT_OUT = "[… {count} lines are left out.]"

# The end of a handover
END_OF_THE_RECORD = "[End of the record.]"
DO_NOT_GUESS = (
    "The calls in it were made: do not repeat them without need, though files may have changed since. "
    "What is not shown is not known, so do not guess it."
)
WRITTEN = "# A part of {path}, as your edit in the record left it"
PINNED = "# Pinned by the user"
END_OF_THE_PINS = "[End of what the user has pinned.]"
CHECKS = "# Commands with which you checked your work"
LOADED_TOOLS = "# Tools that you fetched for the task in hand, with: {call}"
TOOLS_LEFT_OUT = "[Left out: the tools that you fetched with: {call}. Fetch them again before you call one.]"
PLAN = "# Your plan at the end of the record"
OLDER_PLAN = "# An older plan of yours (the user has written since, so it may no longer apply)"
RUNNING = "# Commands from the record that were not seen to end (they may have ended since)"
THE_TASK_GOES_ON = (
    "# The task in hand\n"
    'The turns below continue your work on the user\'s last message in the record: "{message}"\n'
    "If the user writes again below, that is a new message, and the one to work on."
)
THE_TASK_IS_BELOW = (
    "# The task in hand\n"
    "The turns below begin with earlier work. "
    'The message to work on comes later, and begins: "{message}"\n'
    "If the user writes again after it, that is a new message, and the one to work on."
)
THE_TASK_BEFORE = "# The task, if the user has since only told you to go on\n{messages}"
AND_THEN = ", and then "
THE_LAST_MESSAGE_COUNTS = "The conversation goes on below. The user's last message there is the one to work on."
A_MESSAGE_FOLLOWS = "# The user's next message"

# A handover for another conversation
CARRIED_OVER = "[This work was begun in another conversation. This is a record of it, oldest first.]"
REST_IS_MISSING = "[The latest turns of that conversation are missing here.]"
CARRY_ON = (
    "Carry this work on. The calls in the record were made: do not repeat them without need. "
    "What is not shown is not known, so look it up or ask."
)

# In the place of what is hidden
RECALL_HINT = "To get hidden lines back, run `lcs recall WORDS` in the shell."
DROPPED = "[Dropped: {what}]"
DROPPED_ARGUMENTS = "[Your call ran in full. Above, it now shows only an excerpt of: {what}.{named}]"
THE_CALL_WAS = " It was: {call}"
REPLY_SHORTENED = "[Parts of your reply above are hidden, to fit the context window.]"
MIDDLE_LEFT_OUT = "{count} characters are left out here, to fit the context window. {advice}"
CUT = "[Only the first {extent} are shown, to fit the context window: this result has {size}. {advice}]"
NEXT_LINE = "The next is line {number}."
LINES_THAT_FIT = "About {count} of its lines fit at a time."
TOO_LARGE = "Do not request it whole again. Search it, or read a line range."
ONE_LONG_LINE = "Do not request it whole again. It is one line, so have a command pick out the part that you need."
TOO_MANY = "The results of this turn did not fit together. Request fewer at a time, or read a line range."
TELL_THE_USER = "Tell the user that you have not seen all of it."

# A change in the system prompt
SYSTEM_CHANGED = "[Your system prompt has changed. From here on, this change overrides what it says above.]"
NO_LONGER_HOLDS = "[These lines no longer hold:]"
NOW_HOLDS = "[These lines hold now, as a part of the system prompt:]"
PASSAGE = 'All from "{first}" to "{last}"'
END_OF_THE_CHANGE = "[End of the change to the system prompt.]"

# A clock that is held steady
CLOCK_HAS_MOVED = "[This note is from the harness. Its clock, which shows {held} above, now shows {current}.]"

# A change of the pins
PINS_CHANGED = "[The user has pinned the following, which holds from here on. No other pin does.]"
NO_PINS = "[The user has taken all pins off.]"
UNPINNED = '[No longer pinned: "{start}"]'

# Recall
RECALLED = "[Hidden lines that match, best first:]"
NOTHING_RECALLED = "[No hidden line matches. Give `lcs recall` other words, such as a name or a part of a message.]"
OFFERED = "[Hidden lines with a name from the question below. They may be out of date:]"

# Mending
NO_RESULT = "[This call has no result: it was interrupted.]"
STRAY_RESULT = "[The result of a call that is no longer shown:]\n"
NO_FIRST_TURN = "[The start of this conversation is not shown.]"
IMAGE_FOLLOWS = "[This result has an attachment, which follows the results.]"
IMAGE_OF_A_RESULT = "[This attachment is from a result above, and not from the user.]"
IMAGE_LEFT_OUT = "[This result has an attachment, which cannot be shown to you.]"
ATTACHMENT_REFUSED = "[An attachment is left out here, as the server cannot take it. You have not seen it.]"
TEXT_REFUSED = "[This text is left out, as the server refused every request that had it.]"
QUOTE_REFUSED = "[Its output is not quoted.]"
USER_THEN_WROTE = "[That is the end of the result. The user then wrote:]"

# Asking for a reply again
_DISCARDED = "[This note is from the harness. Your first reply at this point was discarded"
REPLY_REPEATED = f"{_DISCARDED}, as it kept repeating itself. Be brief, and take the next step.]"
CALL_REPEATED = (
    f"{_DISCARDED}, as it kept repeating itself in a tool call. That call was not made. "
    "If a text really has to repeat at length, have a command generate it.]"
)
REPLY_STALLED = f"{_DISCARDED}, as it had neither a tool call nor an answer. After thinking, give one of the two.]"
CALL_NOT_PARSED = f"{_DISCARDED}, as its tool call could not be read. Make the call in exactly the required form.]"
REPLY_BROKE_OFF = f"{_DISCARDED}, as it broke off at a colon. Make the tool call, or finish your answer.]"

# A slim tool
FULL_DESCRIPTION = "[That is the end of the result. This is the full description of the tool {name}:]"
END_OF_THE_DESCRIPTION = "[End of the description.]"

# A loop
_TRY_SOMETHING_ELSE = "Unless you mean to repeat it, try something else, or tell the user what stops you.]"
REPEATED_CALL = (
    "[That is the end of the result. This call has given you the same result {times} times: {calls}\n"
    + _TRY_SOMETHING_ELSE
)
REPEATS_HIDDEN = (
    "[That is the end of the result. You have now got this result {times} times, and the repeats are no longer shown: "
    "{calls}\nThe same again will not change it. Take a different step now, or tell the user what stops you.]"
)
TURN_ENDED = (
    "[That is the end of the result. You had got it {times} times, so the harness ended your turn here: {calls}\n"
    "When you go on, do not repeat this.]"
)
REPEATED_CYCLE = (
    "[That is the end of the result. This call has given you the same result {times} times, "
    "in a cycle of these calls: {calls}\n" + _TRY_SOMETHING_ELSE
)
