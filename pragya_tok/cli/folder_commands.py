"""`convert`, `verify` and `push`."""

import shlex
from pathlib import Path

import click

import pragya_tok
from pragya_tok.cli.options import PATH, code_option, force_option, summary
from pragya_tok.cli.terminal import counted, say, text_from

_MOST_LISTED = 12


@click.command(
    epilog="\b\nExamples:\n  pragya-tok convert pragya.tokenizer.json my-tokenizer\n"
    "  pragya-tok convert openai-community/gpt2 gpt2-ranks --to pragya\n"
    "  pragya-tok convert tokenizer.model llama --pattern llama3 --special '<|begin_of_text|>=128000'"
)
@click.argument("paths", nargs=-1, required=True, metavar="[SOURCE] OUT")
@click.option("--to", type=click.Choice(["pragya"]), help="Turn byte-level BPE into a rank file with the same ids.")
@click.option(
    "--pattern",
    type=text_from,
    metavar="REGEX_OR_NAME",
    help="For a .tiktoken file or vocab.json: a regex, or gpt2, cl100k, o200k, llama3, qwen, qwen35, pragya.",
)
@click.option(
    "--special",
    "specials",
    multiple=True,
    type=text_from,
    metavar="TOKEN=ID",
    help="For a .tiktoken file: a special token.",
)
@click.option("--chat-template", type=PATH, metavar="FILE", help="A Jinja chat template.")
@click.option("--bos", type=text_from, metavar="TOKEN", help="The token that opens a text.")
@click.option("--eos", type=text_from, metavar="TOKEN", help="The token that ends a text.")
@click.option("--pad", type=text_from, metavar="TOKEN", help="The token that pads.")
@click.option("--framing", type=click.Choice(["none", "bos", "eos", "both"]), help="What is added around each text.")
@click.option("--padding-side", type=click.Choice(["left", "right"]), help="Where a short text is padded.")
@code_option
@force_option
def convert(
    paths: tuple[str, ...],
    to: str | None,
    pattern: str | None,
    specials: tuple[str, ...],
    chat_template: Path | None,
    code: bool,
    force: bool,
    **settings: str | None,
) -> None:
    """Write a folder that AutoTokenizer loads.

    SOURCE is a vocabulary's file, a folder, a Hub id or 'byte'. Without one, it is the example vocabulary.
    """
    from pragya_tok.folder.writing import require_free

    if len(paths) > 2:
        raise click.UsageError("Give one SOURCE and one OUT.")
    source, out = paths[0] if len(paths) == 2 else None, Path(paths[-1])
    if source is None and (out.is_file() or not out.parent.is_dir() or (any(out.glob("[!.]*")) and not force)):
        raise click.UsageError(f"{out} looks like a SOURCE. Give OUT too.")
    require_free(out, force)
    tok = pragya_tok.load(source, pattern=pattern, special_tokens=_special_ids(specials))
    if to:
        from pragya_tok.formats.to_ranks import to_ranks

        tok = tok.changed(tok.settings, to_ranks(tok.engine))
    tok = tok.with_settings(chat_template=_template(chat_template) if chat_template else None, **settings)
    tok.save(out, code=code)
    say(summary(tok, out if source else f"the example vocabulary to {out}"))
    say(f"Next: pragya-tok verify {shlex.quote(str(out))}")


def _special_ids(specials: tuple[str, ...]) -> dict[str, int]:
    ids: dict[str, int] = {}
    for token, _, id in (special.rpartition("=") for special in specials):
        if not token or not id.isdecimal() or ids.setdefault(token, int(id)) != int(id):
            raise ValueError(f"Cannot read --special {token or id!r}. Give each token once, as TOKEN=ID.")
    return ids


def _template(path: Path) -> str:
    from jinja2 import Environment, TemplateSyntaxError

    from pragya_tok.runtime.folder.contents import portable

    try:
        template = path.read_text("utf-8-sig")
        Environment(extensions=["jinja2.ext.loopcontrols"]).parse(portable(template))
    except (TemplateSyntaxError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a Jinja template in UTF-8: {error}") from None
    return template


@click.command(epilog="\b\nExamples:\n  pragya-tok verify my-model\n  pragya-tok verify openai-community/gpt2")
@click.argument("source", metavar="FOLDER_OR_REPO")
@click.option("--revision", metavar="R", help="A branch, tag or commit of the repo.")
@click.option("--subfolder", metavar="NAME", help="Where in it the tokenizer is.")
@click.option("--trust-remote-code", is_flag=True, help="Also run its code, through AutoTokenizer.")
def verify(source: str, revision: str | None, subfolder: str | None, trust_remote_code: bool) -> None:
    """Check a tokenizer and the model beside it, and say where they will run."""
    from pragya_tok.hub.verify import Inspection
    from pragya_tok.runtime.folder.location import HubOptions
    from pragya_tok.runtime.folder.names import MANIFEST

    inspection = Inspection(source, HubOptions(revision, subfolder))
    checks = inspection.checks(trust_remote_code)
    for check in checks:
        say(
            f"{check.status:5}  {check.name}: {check.detail}"
            + (f"\n       Remedy: {check.remedy}" if check.remedy else "")
        )
    if faults := sum(check.is_fault for check in checks):
        raise ValueError(f"{source} has {counted(faults, 'fault')}.")
    say("\nWhere it runs:")
    for stack, problem, is_protected, remedy in inspection.stacks():
        chat = {None: "", True: "; chat protected", False: "; chat NOT protected"}[is_protected]
        say(f"  {stack}: {f'OTHER IDS, as {problem}' if problem else 'same ids'}{chat}. {remedy}".rstrip())
    if Path(source).is_dir() and MANIFEST in inspection.folder.names and not subfolder:
        say(f"Next: pragya-tok push {shlex.quote(source)} YOUR_NAME/YOUR_MODEL")


@click.command(
    epilog="\b\nExamples:\n  pragya-tok push my-tokenizer me/my-model --dry-run\n"
    "  pragya-tok push my-tokenizer me/my-model --create-pr"
)
@click.argument("folder", type=PATH)
@click.argument("repo")
@click.option("--with-model", is_flag=True, help="Also upload the weights and configs that are in FOLDER.")
@click.option("--public", is_flag=True, help="If the repo is new, make it public.")
@click.option("--revision", metavar="R", help="The branch to commit to.")
@click.option("--subfolder", metavar="NAME", help="Where in the repo the tokenizer goes.")
@click.option("--create-pr", is_flag=True, help="Open a pull request.")
@click.option("--dry-run", is_flag=True, help="List the changes and write nothing.")
@click.option("--force", is_flag=True, help="Allow a change to the published tokenizer's ids.")
def push(folder: Path, repo: str, revision: str | None, subfolder: str | None, **switches: bool) -> None:
    """Upload a tokenizer to the Hub. FOLDER is verified first, and goes up in one commit.

    The token is the one from 'hf auth login', or from HF_TOKEN.
    """
    from pragya_tok.hub.push import push as push_folder

    result = push_folder(folder, repo, revision=revision, subfolder=subfolder, **switches)  # type: ignore[arg-type]
    say(f"{result.repo_id} ({'new, ' if result.is_new_repo else ''}{'private' if result.is_private else 'public'})")
    changes = {"add": result.added, "replace": result.replaced, "remove": result.removed}
    for change, files in changes.items():
        shown = files if switches["dry_run"] else files[:_MOST_LISTED]
        for file in shown:
            say(f"  {change:8}{file}")
        if shown != files:
            say(f"  {change:8}and {len(files) - len(shown):,} more")
    if result.left_behind:
        say("The model's weights and configs stay behind. --with-model uploads them too.")
    if result.commit:
        say(f"Pushed: {result.commit.pr_url or result.commit.commit_url}")
        place = f", subfolder={subfolder!r}" * bool(subfolder) + f", revision={revision!r}" * bool(revision)
        loading = f"AutoTokenizer.from_pretrained({result.repo_id!r}{place}, trust_remote_code=True)"
        say(f"Next: {'merge the pull request' if result.commit.pr_url else loading}")
    else:
        say(
            "Dry run: nothing was written. Run it without --dry-run to push."
            if switches["dry_run"]
            else "The repo already has these files."
        )
