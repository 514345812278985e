export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b1f24; --dim: #57606a; --line: #d0d7de;
  --error: #c01c28; --warning: #8a5a00; --clean: #17703a; --info: #0b5cad; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1216; --card: #181d23; --ink: #e6eaee; --dim: #9ba6b2; --line: #353e48;
    --error: #ff8585; --warning: #e9b949; --clean: #5fd38a; --info: #7ab8ff; }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.5rem; color: var(--tone); }
h2 { margin: 2rem 0 .75rem; font-size: 1.15rem; }
h3 { margin: 0; font-size: 1rem; }
p { margin: .35rem 0; }
code, pre, svg text { font-family: ui-monospace, "DejaVu Sans Mono", monospace; }
.error, .broken, .deadlocked { --tone: var(--error); }
.warning, .stuck, .missing, .cannot-start { --tone: var(--warning); }
.clean, .sound, .comes-back { --tone: var(--clean); }
.info { --tone: var(--info); }
.unknown, .repair { --tone: var(--dim); }
header, article, figure, .chain, .repair, .table { margin: 0 0 .75rem; padding: .9rem 1rem; background: var(--card);
  border: 1px solid var(--line); border-radius: 8px; }
header, article { border-left: 5px solid var(--tone); }
.dim, dt, figcaption, th { color: var(--dim); }
.badge { margin-right: .4rem; padding: 0 .45rem; border: 1px solid var(--tone); border-radius: 1rem; color: var(--tone);
  font-size: .8rem; font-weight: 600; white-space: nowrap; }
dl { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: .3rem .5rem; margin: .6rem 0 0; }
dd { margin: 0; }
dd p { margin: 0 0 .15rem; }
.copy { display: flex; gap: .5rem; align-items: start; margin: .3rem 0; }
pre { flex: 1; min-width: 0; margin: 0; padding: .4rem .6rem; overflow-x: auto; background: var(--page); border-radius: 6px; font-size: .85rem; }
button, input, select { padding: .3rem .6rem; background: var(--card); color: inherit; border: 1px solid var(--line); border-radius: 6px; font: inherit; }
button { cursor: pointer; white-space: nowrap; }
#filters { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: center; margin-bottom: .75rem; }
#search { flex: 1 1 14rem; }
.table { overflow-x: auto; }
.islands { display: flex; flex-wrap: wrap; gap: .5rem 1rem; align-items: start; margin-bottom: .5rem; }
svg { display: block; max-width: 100%; }
svg text { fill: var(--ink); font-size: 12px; text-anchor: middle; }
svg .outcome { fill: var(--tone); font-size: 11px; }
.node rect { fill: var(--page); stroke: var(--tone); stroke-width: 1.5; }
.node.deadlocked rect { stroke-width: 3; }
.edge { fill: none; stroke: var(--dim); }
.edge.doubt { stroke-dasharray: 4 4; }
.edge.cycle { stroke: var(--error); stroke-width: 3; }
#head { fill: var(--dim); }
#cycle-head { fill: var(--error); }
.chain ol { display: grid; grid-template-columns: 3fr repeat(4, 2fr); gap: .4rem 1.2rem; margin: .5rem 0 0; padding: 0; list-style: none; }
.chain li { position: relative; padding: .35rem .6rem; border: 1px solid var(--line); border-radius: 6px; font-size: .85rem; }
.chain li + li::before { content: "→"; position: absolute; left: -1.05rem; top: .35rem; color: var(--dim); }
.chain b { display: block; color: var(--tone); }
.chain li.broken { border: 2px solid var(--tone); }
table { width: 100%; border-collapse: collapse; font-size: .87rem; overflow-wrap: normal; }
th, td { padding: .35rem .6rem; text-align: left; vertical-align: top; }
td { border-top: 1px solid var(--line); }
@media (max-width: 50rem) {
  .chain ol, dl { grid-template-columns: minmax(0, 1fr); }
  .chain li + li::before { content: none; }
}
`;

export const SCRIPT = `
const filters = document.getElementById('filters');
function filter() {
  const words = filters.querySelector('#search').value.toLowerCase();
  const rule = filters.querySelector('#rule').value;
  const severities = [...filters.querySelectorAll('[type=checkbox]:checked')].map((box) => box.value);
  const findings = [...document.querySelectorAll('article')];
  for (const finding of findings) {
    finding.hidden = !severities.includes(finding.className) || (rule !== '' && finding.dataset.rule !== rule) ||
      !finding.textContent.toLowerCase().includes(words);
  }
  filters.querySelector('output').value = findings.filter(({ hidden }) => !hidden).length + ' of ' + findings.length;
}
if (filters) {
  filters.hidden = false;
  filters.addEventListener('input', filter);
  filter();
}
for (const button of document.querySelectorAll('.copy button')) {
  button.addEventListener('click', async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied || document.execCommand('copy') ? 'Copied' : 'Selected';
    setTimeout(() => { button.textContent = 'Copy'; }, 2000);
  });
}
`;
