"""The page's style sheet. It lives in Python because data files do not travel with a module."""

STYLE = """
:root { color-scheme: light dark; --text: #1c2330; --soft: #586174; --line: #d9dee7; --page: #f5f6f9; --card: #fff;
  --good: #17753f; --good-fill: #a5d9b8; --bad: #c0262d; --bad-fill: #fbe4e4; --open: #8a5a00; --open-fill: #fff2cf;
  --link: #1d5fc2; }
@media (prefers-color-scheme: dark) { :root { --text: #e4e8ef; --soft: #9ba5b7; --line: #333b49; --page: #12161d;
  --card: #1b212b; --good: #5fcf8d; --good-fill: #27603f; --bad: #ff7b80; --bad-fill: #462024; --open: #f0c05a;
  --open-fill: #40340f; --link: #7db1ff; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1160px; padding: 24px 20px 60px; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
a { color: var(--link); }
h1 { margin: 0; font-size: 30px; color: var(--tone); }
h2 { margin: 28px 0 10px; font-size: 18px; }
h3 { margin: 0 0 6px; font-size: 13px; }
p, ul { margin: 6px 0; }
header, details, figure, .leaf, .box { background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
header { padding: 16px 20px; border-left: 8px solid var(--tone); }
.fit, .passed, .good { --tone: var(--good); }
.unfit, .failed, .slow, .dead, .corrupt, .config { --tone: var(--bad); }
.inconclusive, .not_checked, .not_run, .not_compared { --tone: var(--open); }
.soft { color: var(--soft); font-size: 13px; }
.note { margin: 10px 0 0; padding: 8px 12px; border-radius: 6px; background: var(--open-fill); font-weight: 600; }
.badge { padding: 1px 8px; border: 1px solid; border-radius: 10px; color: var(--tone); font-size: 12px;
  font-weight: 600; white-space: nowrap; }
details, .box { margin: 6px 0; padding: 9px 14px; }
summary { cursor: pointer; }
details:target, details:has(:target) { outline: 2px solid var(--link); }
pre { margin: 4px 0; padding: 8px 10px; border-radius: 6px; background: var(--page); font-size: 12.5px;
  white-space: pre-wrap; user-select: all; }
.scroll { overflow-x: auto; }
table { width: 100%; margin: 6px 0; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 14px 4px 0; border-bottom: 1px solid var(--line); text-align: left; overflow-wrap: normal; }
th { color: var(--soft); font-weight: 600; }
tr:last-child td { border: 0; }
.map { display: flex; flex-wrap: wrap; gap: 8px; align-items: flex-start; }
.leaf { padding: 8px 10px; max-width: 100%; }
.leaf.faulty { border: 2px solid var(--bad); }
.leaf.faulty h3 { color: var(--bad); }
.nodes { display: flex; flex-wrap: wrap; gap: 6px; }
.node { display: block; padding: 5px 7px; border: 1px solid var(--line); border-radius: 5px; color: inherit;
  font-size: 13px; text-decoration: none; }
.node.faulty { border-color: var(--bad); background: var(--bad-fill); }
.node.untested { border: 1px dashed var(--open); background: var(--open-fill); }
.cards { display: grid; grid-template-columns: repeat(8, max-content); gap: 2px; margin-top: 3px; }
.cards i { min-width: 22px; border-radius: 3px; background: var(--good-fill); font: 11px/20px system-ui, sans-serif;
  text-align: center; }
.untested .cards i, .unproven .cards i { background: var(--line); }
.node .cards i.bad { background: var(--bad); color: var(--card); font-weight: 700; }
.dense .nodes { gap: 2px; }
.dense .leaf { flex: 0 1 auto; }
.dense .node { padding: 2px; font-size: 11px; }
.dense .node.healthy { width: 13px; height: 13px; padding: 0; border: 0; border-radius: 2px;
  background: var(--good-fill); }
.dense .node.untested { width: 13px; height: 13px; padding: 0; }
.dense .nodes + .nodes { margin-top: 6px; }
.dense .cards { gap: 1px; margin-top: 1px; }
.dense .cards i { min-width: 13px; font-size: 9px; line-height: 13px; }
.dense.many { display: grid; grid-template-columns: repeat(auto-fill, minmax(274px, 1fr)); align-items: stretch; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); gap: 8px; }
figure { margin: 0; padding: 10px 14px; }
figcaption { font-size: 13px; font-weight: 600; }
svg { display: block; width: 100%; margin-top: 4px; }
svg text { fill: var(--soft); font-size: 11px; }
svg line { stroke: var(--line); }
polyline { fill: none; stroke: var(--tone); stroke-width: 2; }
polyline.slow { stroke-dasharray: 5 3; stroke-width: 1.5; }
.usual { --tone: var(--link); }
polygon { fill: var(--link); opacity: .16; }
circle { fill: var(--link); }
.key { margin-right: 16px; color: var(--soft); font-size: 12px; }
.key::before { content: ""; display: inline-block; width: 18px; margin-right: 6px; border-top: 2px solid var(--tone);
  vertical-align: middle; }
.key.slow::before { border-top-style: dashed; }
"""
