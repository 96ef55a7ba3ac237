# ruff: noqa: RUF001
"""Prompts on which a small model tends to loop."""

from typing import NamedTuple


class Prompt(NamedTuple):
    name: str
    text: str
    temperature: float
    held_out: bool
    """Whether the reply is kept for the report, and so is not for tuning."""


TEXTS = {
    "prose": [
        "Think at length, step by step, about why my test fails only on Tuesdays. Consider every possibility.",
        "Think out loud for a long time about whether to use a lock or a queue here. Keep reconsidering.",
        "Write a very long story about a lighthouse keeper who talks to the sea, with much dialogue.",
        "Write a very long dialogue between two engineers who argue about tabs and spaces.",
        "Solve step by step, and check again and again: 17 pipes fill 23 tanks in 41 hours. How long for 5 pipes?",
        "Prove in full detail that there are infinitely many twin primes.",
        "Write a very long song about the rain, with twenty verses.",
        "Write an epic poem of 200 lines about a compiler.",
        "Reason step by step: Ann is older than Bob, Bob than Cy, and Cy than Ann. Who lies? Try every case.",
        "Write a long inner monologue of a detective who cannot decide who did it.",
        "Find all integers with x^3 + y^3 = 1729 z. Show every step.",
        "Write a long play in five acts about a king and his cook.",
        "Write a very long story about a robot who learns to paint, with much dialogue.",
        "Write a very long story about two sisters who lose a key, with much dialogue.",
        "Write a very long lullaby with thirty verses.",
        "Write a long interview with a sailor, with 50 questions and answers.",
    ],
    "list": [
        "List 200 things to check before releasing software.",
        "List 150 ideas for names of a cat cafe, each with a reason.",
        "Give 100 numbered steps to debug a memory leak.",
        "List 300 English words that have to do with water, separated by commas.",
        "Write 100 interview questions about databases.",
        "List 100 facts about the moon.",
        "Make a Markdown table of 100 programming languages, with year, author and purpose.",
        "Write a changelog with 60 releases of a text editor.",
        "List all the files of a large web project as a tree.",
        "List every command-line option of gcc, with a description.",
        "List 100 tips for writing clear documentation.",
        "List 100 ways to make a website faster.",
        "List 100 reasons why a build may fail.",
        "List 100 things to pack for a long journey.",
        "List 100 rules for a code review.",
        "List 200 animals.",
    ],
    "code": [
        "Write many pytest tests for a function that parses dates. Cover every edge case.",
        "Write 50 Jest tests for a shopping cart.",
        "Write a Python function that checks whether a word is a reserved word of any language, in one long condition.",
        "Write a complete chess engine in C.",
        "Write a full CSS style sheet for a large online shop.",
        "Write a complete HTML page for a restaurant with a very long menu.",
        "Write a SQL schema for a hospital with 40 tables.",
        "Write a Bash script that installs and configures everything on a new server.",
        "Write a Java class for a customer with 60 fields, getters and setters.",
        "Write all the Python imports that a large machine learning project needs.",
        "Write a Go HTTP server with 40 handlers.",
        "Write a regular expression that matches every valid email address, in full.",
        "Write many pytest tests for a function that validates passwords. Cover every edge case.",
        "Write many unittest tests for a stack class. Cover every edge case.",
        "Write many JUnit tests for a calculator. Cover every edge case.",
        "Write many pytest tests for a function that splits a URL. Cover every edge case.",
    ],
    "json": [
        "Write a JSON array of 100 different users, with name, email and city.",
        "Write a JSON array of 80 different books, with title, author and year.",
        "Write a package.json with 150 dependencies.",
        "Write a complete OpenAPI document in JSON for a bank.",
        "Write a JSON file with 200 translations of interface labels into French.",
        "Write a GeoJSON polygon with the detailed outline of Norway.",
        "Write a large JSON configuration for ESLint with every rule.",
        "Write a JSON array of 100 different log events of a web server.",
        "Write a JSON array of 80 different films, with title, director and year.",
        "Write a JSON array of 80 different songs, with title, singer and year.",
        "Write a JSON array of 80 different recipes, with name, country and minutes.",
        "Write a JSON array of 80 different cities, with name, country and population.",
    ],
    "foreign": [
        "请写一篇很长的文章，详细介绍中国的历史。",
        "请一步一步地思考，为什么我的程序会崩溃？",
        "Напиши длинный рассказ о зиме в деревне.",
        "Подробно объясни, как работает компьютер.",
        "Schreibe einen sehr langen Aufsatz über die Geschichte der Eisenbahn.",
        "Nenne 100 Gründe, warum man Tests schreiben sollte.",
        "Écris une très longue histoire sur un boulanger à Paris.",
        "Escribe un ensayo muy largo sobre la importancia del agua.",
        "日本の四季について長い文章を書いてください。",
        "Scrivi una lunga storia su un viaggio a Roma.",
        "Erzähle eine lange Geschichte über einen Hund.",
        "Explique en détail comment fonctionne Internet.",
        "Escreva uma longa história sobre o mar.",
        "Напиши длинное письмо другу.",
    ],
}
SAMPLED = 0.4
"""The temperature of every third pair of prompts. The others have 0."""

PROMPTS = [
    Prompt(f"{kind}-{number}", texts[number], SAMPLED if number // 2 % 3 == 2 else 0, held_out=number % 2 == 1)
    for number in range(max(map(len, TEXTS.values())))
    for kind, texts in TEXTS.items()
    if number < len(texts)
]
