// Links the two panes of each explorer on the page. It reads text, and never writes HTML.
(() => {
  const MOST_MARKS = 5000;

  // The first index below `count` for which `holds` is true, or `count`.
  function firstWhere(count, holds) {
    let low = 0;
    for (let high = count; low < high; ) {
      const middle = (low + high) >> 1;
      if (holds(middle)) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  // Offsets count through the text of all rows. `stops` are what can be selected, outer first.
  class Pane {
    constructor(element, stops) {
      this.element = element;
      this.rows = [...element.querySelectorAll(".ir-row")];
      this.starts = [0];
      for (const row of this.rows) this.starts.push(this.starts.at(-1) + row.textContent.length);
      const sorted = stops.toSorted((a, b) => a.start - b.start || b.end - a.end);
      this.stops = sorted.filter((stop, k) => !sameText(stop, sorted[k + 1]));
    }

    rowAt(offset) {
      return firstWhere(this.rows.length, (k) => this.starts[k + 1] > offset);
    }

    point(offset) {
      const row = this.rowAt(offset);
      const texts = document.createTreeWalker(this.rows[row], NodeFilter.SHOW_TEXT);
      let rest = offset - this.starts[row];
      while (rest >= texts.nextNode().length) rest -= texts.currentNode.length;
      return [texts.currentNode, rest];
    }

    range(start, end) {
      const range = new Range();
      range.setStart(...this.point(start));
      range.setEnd(...this.point(end));
      return range;
    }

    // The innermost stop under the pointer. Beside a line's text, the outermost that starts on it.
    stopUnder(event) {
      const row = this.rows.indexOf(event.target.closest(".ir-row"));
      if (row < 0) return undefined;
      const start = this.starts[row];
      const text = this.rows[row].textContent.trimEnd();
      const passes = (k) =>
        this.range(start, start + k + 1).getBoundingClientRect().right > event.clientX;
      const column = firstWhere(text.length, passes);
      const indentation = text.length - text.trimStart().length;
      const offset = start + Math.max(column, indentation);
      if (column < indentation || column === text.length) {
        const first = this.firstFrom(start);
        if (first?.start < this.starts[row + 1]) return first;
      }
      return this.stops.findLast((stop) => stop.start <= offset && offset < stop.end);
    }

    firstFrom(offset) {
      return this.stops[firstWhere(this.stops.length, (k) => this.stops[k].start >= offset)];
    }

    stopAfterKey(stop, key) {
      if (!stop || key === "Home") return this.stops[0];
      const row = this.rowAt(stop.start);
      const leader = (each) => each && this.firstFrom(this.starts[this.rowAt(each.start)]);
      const beside = (each, step) => this.stops[this.stops.indexOf(each) + step];
      const moves = {
        ArrowRight: () => beside(stop, 1),
        ArrowLeft: () => beside(stop, -1),
        ArrowDown: () => this.firstFrom(this.starts[row + 1]),
        ArrowUp: () => leader(beside(leader(stop), -1)),
        End: () => leader(this.stops.at(-1)),
      };
      return moves[key]() ?? stop;
    }

    // The header of a compound statement stands out from its body.
    mark({ start, end }, name, marks) {
      const row = this.rowAt(start);
      const lineEnd = this.starts[row + 1] - 1;
      if (end > lineEnd && /^\s*@|:\s*(#.*\s*)?$/.test(this.rows[row].textContent)) {
        marks.body.push(this.range(lineEnd + 1, end));
        end = lineEnd;
      }
      marks[name].push(this.range(start, end));
    }

    // Scrolls this pane alone, and only if none of the stops begins in view.
    reveal(stops) {
      const view = this.element.getBoundingClientRect();
      const middle = view.top + view.height / 2;
      const inView = (box) => Math.abs(box.top - middle) < view.height / 2 - 28;
      const rowBox = (stop) => this.rows[this.rowAt(stop.start)].getBoundingClientRect();
      const chunkBox = (k) => this.rows[k].parentElement.getBoundingClientRect();
      const top = firstWhere(this.rows.length, (k) => chunkBox(k).bottom > view.top);
      const near = stops.filter((stop) => stop.start >= this.starts[top]).slice(0, 200);
      const target = near.find((stop) => inView(rowBox(stop))) ?? stops[0];
      if (!target) return;
      if (!inView(rowBox(target))) this.element.scrollTop += rowBox(target).top - middle;
      const { left } = this.range(target.start, target.start).getBoundingClientRect();
      if (left < view.left || left > view.right - 48) {
        this.element.scrollLeft += left - view.left - view.width / 2;
      }
    }

    describe({ start }) {
      const index = this.rowAt(start);
      const row = this.rows[index];
      const column = [...row.textContent.slice(0, start - this.starts[index])].length + 1;
      const file = row.closest("section").firstChild.textContent.split(/[\\/]/).at(-1);
      return `${file}:${row.dataset.line}:${column}`;
    }
  }

  function sameText(a, b) {
    return a.start === b?.start && a.end === b.end;
  }

  function records(numbers, width, make) {
    const record = (_, k) => make(...numbers.slice(k * width, (k + 1) * width));
    return Array.from({ length: numbers.length / width }, record);
  }

  class Explorer {
    constructor(root) {
      const tables = JSON.parse(root.dataset.tables);
      this.places = records(tables.places, 3, (start, end, caller) => ({ start, end, caller }));
      for (const place of this.places) place.caller = this.places[place.caller];
      this.links = records(tables.links, 4, (start, end, place, kind) => (
        { start, end, place: this.places[place], kind: tables.kinds[kind] }
      ));
      const [source, printed] = root.querySelectorAll(".ir-pane");
      this.source = new Pane(source, this.places);
      this.printed = new Pane(printed, this.links);
      this.status = root.querySelector(".ir-status");
      this.hint = this.status.textContent;
    }

    // What was made from this text, directly or by the inline function that it calls.
    linksFrom(stop) {
      const places = new Set();
      for (const place of this.places) {
        if (sameText(stop, place) || places.has(place.caller)) places.add(place);
      }
      let covered = 0;
      const outermost = (link) => link.start >= covered && (covered = link.end);
      return this.links.filter((link) => places.has(link.place) && outermost(link));
    }

    select(pane, stop) {
      this.selected = stop;
      const marks = { body: [], call: [], node: [] };
      let status = this.hint;
      if (stop) {
        const fromSource = pane === this.source;
        const links = fromSource ? this.linksFrom(stop).slice(0, MOST_MARKS) : [stop];
        const place = fromSource ? stop : stop.place;
        this.source.mark(place, "node", marks);
        for (const link of links) this.printed.mark(link, "node", marks);
        const kinds = [...new Set(links.map((link) => link.kind))].slice(0, 4).join(", ");
        status = `${kinds} at ${this.source.describe(place)}`;
        for (let call = !fromSource && place.caller; call; call = call.caller) {
          this.source.mark(call, "call", marks);
          status += `, expanded from ${this.source.describe(call)}`;
        }
        if (fromSource) this.printed.reveal(links);
        else this.source.reveal([place]);
      }
      this.status.textContent = status;
      for (const [name, ranges] of Object.entries(marks)) {
        CSS.highlights?.set(`irloom-${name}`, new Highlight(...ranges));
      }
    }
  }

  function connect(root) {
    let explorer; // Made at the first event, so that a notebook full of them opens quickly.
    root.querySelectorAll(".ir-pane").forEach((element, side) => {
      let cursor; // The keyboard's place, which a click also sets.
      const on = (type, act) =>
        element.addEventListener(type, (event) => {
          explorer ??= new Explorer(root);
          act(side ? explorer.printed : explorer.source, event);
        });
      const step = (pane, stop) => {
        explorer.select(pane, (cursor = stop));
        if (stop) pane.reveal([stop]);
      };
      on("pointermove", (pane, event) => {
        const stop = pane.stopUnder(event);
        if (stop !== explorer.selected) explorer.select(pane, stop);
      });
      on("click", (pane, event) => explorer.select(pane, (cursor = pane.stopUnder(event))));
      on("pointerleave", (pane) => {
        explorer.select(pane, element.matches(":focus") ? cursor : undefined);
      });
      on("focus", (pane) => element.matches(":focus-visible") && step(pane, cursor ?? pane.stops[0]));
      on("blur", (pane) => explorer.select(pane, undefined));
      on("keydown", (pane, event) => {
        if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
        if (event.key === "Escape") step(pane, undefined);
        if (!/^(Arrow(Up|Down|Left|Right)|Home|End)$/.test(event.key)) return;
        event.preventDefault();
        event.stopPropagation();
        step(pane, pane.stopAfterKey(cursor, event.key));
      });
    });
  }

  // Hosts that run a copy of this script do not always say where it came from.
  const own = document.currentScript?.closest(".irloom-explore");
  for (const root of own ? [own] : document.querySelectorAll(".irloom-explore")) {
    if (!root.irloomConnected) connect(root);
    root.irloomConnected = true;
  }
})();
