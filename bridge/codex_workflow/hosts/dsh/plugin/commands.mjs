// The slash commands. Each is a prompt for the agent, in a Markdown file that Claude Code reads too.

import { readFileSync, readdirSync } from 'node:fs'
import { fromUser, notice } from './messages.mjs'

const FOLDER = new URL('commands/', import.meta.url)

export function registerCommands(ctx) {
  ctx.inject(['commands'], ({ commands }) => {
    for (const file of readdirSync(FOLDER).filter((file) => file.endsWith('.md'))) {
      const [, head, prompt] = readFileSync(new URL(file, FOLDER), 'utf8').split(/^---$/m)
      const field = (key) => head.match(new RegExp(`^${key}: "?(.*?)"?$`, 'm'))?.[1]
      const hint = field('argument-hint')
      commands.register({
        name: `codex-${file.slice(0, -'.md'.length)}`,
        description: field('description'),
        input: hint && { hint },
        handler({ agent, rawInput }) {
          const order = notice(prompt.replace('$ARGUMENTS', '').trim())
          // The user's words are sent separately, since dsh folds a notice away and takes no title from it.
          const words = rawInput.trim()
          if (words) agent.inject(order)
          agent.steer(words ? fromUser(words) : order)
          return { kind: 'success' }
        },
      })
    }
  })
}
