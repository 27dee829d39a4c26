<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="attention">
      <rule key="attention-0" symbol="0" label="Strong attention" filter="level &gt;= 0.75" scalemaxdenom="20000"/>
      <rule key="attention-1" symbol="1" label="Medium attention" filter="level &gt;= 0.5 AND level &lt; 0.75" scalemaxdenom="20000"/>
      <rule key="attention-2" symbol="2" label="Weak attention" filter="level &lt; 0.5" scalemaxdenom="20000"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="252,236,142,200"/>
            <Option type="QString" name="outline_color" value="252,236,142,255"/>
            <Option type="QString" name="outline_width" value="0.2"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="241,96,93,190"/>
            <Option type="QString" name="outline_color" value="241,96,93,255"/>
            <Option type="QString" name="outline_width" value="0.2"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="140,41,129,170"/>
            <Option type="QString" name="outline_color" value="140,41,129,255"/>
            <Option type="QString" name="outline_width" value="0.5"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style isExpression="1" fieldName="''" fontFamily="Arial"/>
      <placement placement="1"/>
      <rendering drawLabels="0" obstacle="1" obstacleType="0" obstacleFactor="0.9" scaleVisibility="1" scaleMin="0" scaleMax="3600"/>
    </settings>
  </labeling>
  <mapTip enabled="1">[% replace(coalesce(caption, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
