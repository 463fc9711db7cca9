"""`async def` functions."""

from tests.support import error_of, fanned_out, texts


def test_calls_overlap_up_to_the_limit_and_keep_their_order(run_map, transport):
    script = """
        import asyncio

        active = 0

        async def f(text: str):
            global active
            active += 1
            seen = active
            await asyncio.sleep(0.02 if text == "0" else 0.001)
            active -= 1
            return [text, seen]
    """
    numbers = [str(n) for n in range(20)]
    outputs = [
        each.json()
        for each in run_map(script, *numbers, properties={"Concurrent Calls": "4"})["success"]
    ]
    assert [text for text, _ in outputs] == numbers
    assert max(seen for _, seen in outputs) == (4 if transport == "Direct" else 1)


def test_an_async_generator_fans_out_on_one_loop(run_map):
    script = """
        import asyncio

        async def f(text: str):
            for letter in text:
                await asyncio.sleep(0)
                yield [letter, id(asyncio.get_running_loop())]
    """
    result = run_map(script, "ab", "cd", "e", properties={"Concurrent Calls": "2"})
    letters, loops = zip(*(each.json() for each in fanned_out(result)), strict=True)
    assert ("".join(letters), len(set(loops))) == ("abcde", 1)


def test_an_exit_or_a_cancellation_fails_one_input(run_map):
    script = """
        import asyncio, sys

        async def _leave():
            sys.exit()

        async def f(text: str):
            if text == "exit":
                await asyncio.create_task(_leave())
            if text == "cancel":
                raise asyncio.CancelledError
            return text
    """
    result = run_map(script, "a", "exit", "cancel", "b")
    assert texts(result["success"]) == ["a", "b"]
    assert [error_of(each)[0] for each in result["failure"]] == ["SystemExit", "CancelledError"]
