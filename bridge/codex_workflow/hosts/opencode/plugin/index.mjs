// codex-workflow for OpenCode. The tools and their policy come over OpenCode's own MCP client.
// This plugin adds what MCP lacks: the session's id, the nudge, the recap, and waking a session with news.
//
// A broken bridge must not block a session, so whatever OpenCode waits for has a deadline and cannot throw.

import { readFileSync } from 'node:fs'
import { Bridge } from './bridge.mjs'

const PATIENCE_MS = 20_000
const TOOLS_ARE_GONE =
  'The codex_workflow tools are gone, because their server has stopped and would not start again. Ask the user to run ' +
  '`codex-workflow doctor` and to restart OpenCode.'

export async function CodexWorkflow({ client, directory }) {
  const { mcpServers } = JSON.parse(readFileSync(new URL('server.json', import.meta.url), 'utf8'))
  const [[name, server]] = Object.entries(mcpServers)
  const relay = new Relay(client, directory, name, server)
  return {
    async config(config) {
      const wakes = process.argv.includes('run') ? [] : ['--wakes'] // `opencode run` exits when its turn ends
      const ours = { type: 'local', command: [server.command, ...server.args, ...wakes], environment: server.env }
      config.mcp = { ...config.mcp, [name]: { ...ours, ...config.mcp?.[name] } }
    },
    async 'tool.execute.before'({ tool, sessionID }, { args }) {
      if (tool.startsWith(`${name}_codex_workflow_`)) Object.assign(args, await relay.idsOf(sessionID))
    },
    'chat.message': (_, { message, parts }) => relay.turnStarts(message, parts).catch((error) => relay.warn(error)),
    'experimental.session.compacting': async ({ sessionID }) => relay.compacts(sessionID),
    'experimental.text.complete': (part, output) => relay.wrote(part, output).catch((error) => relay.warn(error)),
    event: ({ event }) => relay.heard(event).catch((error) => relay.warn(error)),
    dispose: () => relay.close(),
  }
}

class Relay {
  #client
  #cwd
  #name // of our MCP server
  #bridge
  #sessions = new Map() // the top-level sessions that are attached, by id
  #woken = new Set() // the ids of messages that were delivered, but are not yet acknowledged
  #compacting = new Set() // the ids of the sessions whose summary is being written

  constructor(client, cwd, name, server) {
    this.#client = client
    this.#cwd = cwd
    this.#name = name
    this.#bridge = new Bridge(server, this)
  }

  started() {
    for (const sessionId of this.#sessions.keys()) this.#ask('session/attach', { sessionId, cwd: this.#cwd })
  }

  exited(error) {
    this.warn(error)
  }

  notified(method, params) {
    if (method === 'session/message') this.#wake(params).catch((error) => this.warn(error))
  }

  /** In OpenCode a subagent has a session of its own. For the bridge it is an agent of the top session's. */
  async idsOf(id) {
    const parent = !this.#sessions.has(id) && (await this.#client.session.get({ path: { id } })).data?.parentID
    if (!parent) return { sessionId: id, agentId: undefined }
    return { sessionId: (await this.idsOf(parent)).sessionId, agentId: id }
  }

  /** A message for an agent has come. What we push onto `parts` reaches the agent with it. */
  async turnStarts(message, parts) {
    const ids = await this.idsOf(message.sessionID)
    const texts = [await this.#restoreTools().catch((error) => this.warn(error))]
    const isNudge = parts.some((part) => part.metadata?.codexWorkflow === 'nudge') // it prolongs the last turn
    if (!ids.agentId) {
      if (!this.#sessions.has(ids.sessionId)) texts.push(await this.#attach(ids.sessionId))
      const session = this.#sessions.get(ids.sessionId)
      Object.assign(session, { agent: message.agent, model: message.model, isBusy: true })
      if (!isNudge) session.turnId = message.id
    }
    if (!isNudge) texts.push((await this.#ask('session/turnStarting', { ...ids, cwd: this.#cwd }))?.text)
    if (texts.some(Boolean)) parts.push(addition(message, texts.filter(Boolean).join('\n\n')))
  }

  compacts(id) {
    this.#compacting.add(id)
  }

  /** A model has finished a text. If that is the summary of a conversation, the recap goes at its end. */
  async wrote({ sessionID: id, messageID }, output) {
    if (!this.#compacting.delete(id)) return
    const written = await this.#client.session.message({ path: { id, messageID } })
    const recap = written.data?.info.summary && (await this.#ask('session/recap', await this.idsOf(id)))
    if (recap?.text) output.text += `\n\n${recap.text}`
  }

  async heard({ type, properties }) {
    const sessionId = properties?.sessionID ?? properties?.info?.id
    const session = this.#sessions.get(sessionId)
    if (!session) return
    if (type === 'session.deleted') await this.#detach(sessionId)
    if (type === 'session.idle' && session.isBusy) {
      session.isBusy = false
      await this.#nudge(sessionId, session)
    }
  }

  async close() {
    await Promise.all([...this.#sessions.keys()].map((sessionId) => this.#detach(sessionId)))
    await this.#bridge.close()
  }

  /** OpenCode does not restart an MCP server that has died. Resolves to advice for the agent if we cannot either. */
  async #restoreTools() {
    const signal = AbortSignal.timeout(PATIENCE_MS)
    const hasFailed = async () => (await this.#client.mcp.status({ signal })).data?.[this.#name]?.status === 'failed'
    if (!(await hasFailed())) return
    const isBack = await this.#client.mcp
      .connect({ path: { name: this.#name }, signal })
      .then(async () => !(await hasFailed()))
      .catch((error) => this.warn(error))
    if (!isBack) return TOOLS_ARE_GONE
  }

  /** Resolves to the offer of a plan that another session has left, if there is one. */
  async #attach(sessionId) {
    await Promise.all([...this.#sessions.keys()].map((other) => this.#release(other)))
    await this.#releaseStranded(sessionId)
    this.#bridge.start() // first, or `started` would attach the session too
    this.#sessions.set(sessionId, { isBusy: true })
    return (await this.#ask('session/attach', { sessionId, cwd: this.#cwd }))?.offer
  }

  /**
   * Detaches an idle session, so that a new session can be offered its plan. OpenCode's sessions never end: the user
   * just begins another. A session that is waiting for Codex stays attached. If the user returns to the old session,
   * its next turn takes the plan back, unless another session has taken it.
   */
  async #release(sessionId) {
    const listed = await this.#ask('workflow/list', { sessionId, active: true })
    const awaitsCodex = listed?.workflows.some(({ action }) => action === 'wait')
    if (!awaitsCodex && !this.#sessions.get(sessionId)?.isBusy) await this.#detach(sessionId)
  }

  /**
   * An OpenCode that is killed does not detach its sessions, so we do it for those that have a plan here. The bridge
   * offers no plan of a session that another process still has attached.
   */
  async #releaseStranded(newcomer) {
    const listed = await this.#ask('workflow/list', { cwd: this.#cwd, active: true })
    for (const { sessionId: id, mode } of listed?.workflows ?? []) {
      if (mode !== 'planned' || id === newcomer || this.#sessions.has(id)) continue
      const isOpenCodes = (await this.#client.session.get({ path: { id } })).data
      if (isOpenCodes) await this.#ask('session/detach', { sessionId: id })
    }
  }

  #detach(sessionId) {
    this.#sessions.delete(sessionId)
    return this.#ask('session/detach', { sessionId })
  }

  async #nudge(sessionId, session) {
    const latest = await this.#client.session.messages({ path: { id: sessionId }, query: { limit: 1 } })
    const { error, finish } = latest.data?.at(-1)?.info ?? {}
    // The agent did not choose to stop: its model failed, or the user interrupted it or refused it a tool.
    if (error || !finish || finish === 'tool-calls') return
    const nudge = await this.#ask('session/turnStopping', { sessionId, turnId: session.turnId, cwd: this.#cwd })
    if (nudge?.text) await this.#tell(sessionId, nudge.text, 'nudge')
  }

  /** Starts a turn with a message. `#woken` prevents a second turn if the bridge dies and sends it again. */
  async #wake({ sessionId, messageId, text }) {
    if (!this.#sessions.has(sessionId)) return
    if (!this.#woken.has(messageId)) await this.#tell(sessionId, text, 'news')
    this.#woken.add(messageId)
    if (await this.#ask('session/ack', { sessionId, messageId })) this.#woken.delete(messageId)
  }

  /** Starts a turn with the agent and the model that the user chose. Unnamed, they would be the defaults. */
  #tell(id, text, kind) {
    const { agent, model } = this.#sessions.get(id)
    const parts = [{ type: 'text', text, metadata: { codexWorkflow: kind } }]
    const body = { agent, model, variant: model?.variant, parts }
    return this.#client.session.promptAsync({ path: { id }, body, throwOnError: true })
  }

  /** Calls the bridge. Resolves to undefined if it refuses, dies or stays silent. */
  #ask(method, params) {
    return this.#bridge.call(method, params, AbortSignal.timeout(PATIENCE_MS)).catch((error) => this.warn(error))
  }

  warn(error) {
    const body = { service: 'codex-workflow', level: 'warn', message: error?.message ?? JSON.stringify(error) }
    this.#client.app.log({ body }).catch(() => {}) // there is nowhere else to say it
  }
}

/** A part of the user's message that the agent reads and the user is not shown. */
function addition({ id, sessionID }, text) {
  return { id: `prt_${id.replace(/^msg_/, '')}`, sessionID, messageID: id, type: 'text', text, synthetic: true }
}
